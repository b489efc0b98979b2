//! `elman export`, and `elman run --checkpoint`.

use std::fs;

use crc::{CRC_32_ISO_HDLC, Crc};

use crate::common::onnx::{Message, message, node, tensor};
use crate::{Folder, common};

const RUN: &str = "run model.onnx data.csv";
const EXPORT: &str = "export model.onnx learned.bin -o adapted.onnx";

fn crc(words: &[u32]) -> u32 {
    Crc::<u32>::new(&CRC_32_ISO_HDLC).checksum(&bytes(words))
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// `y = tanh(x v) w + b`, with two values throughout. It lacks `w` and `b`.
fn body() -> Message {
    let graph = message().input("x", &[1, 2]).output("y").floats("v", &[2, 2], &[9., 0., 0., 9.]);
    graph.op("MatMul", "x v", "a").op("Tanh", "a", "t")
}

fn head(graph: Message) -> Message {
    graph.op("MatMul", "t w", "p").op("Add", "p b", "y")
}

fn plain() -> Message {
    head(body().floats("w", &[2, 2], &[0.1, 0.2, 0.3, 0.4]).floats("b", &[2], &[0.0; 2]))
}

impl Folder {
    /// With `graph`, whose last layer has learned to give `[1.5, 3.25]` for the row in `data.csv`.
    fn learning(graph: Message) -> Self {
        let folder = Self::new().with_model(graph).with("data.csv", "5,0\n");
        let checkpoint = folder.checkpoint(1, 0, 0.5);
        folder.with("learned.bin", checkpoint)
    }

    /// That checkpoint, with the first output's `bias`.
    fn checkpoint(&self, version: u32, serial: u32, bias: f32) -> Vec<u8> {
        let model = elman_import::Model::open(self.path("model.onnx")).unwrap();
        let line = common::checkpoint_id(model);
        let id = u32::from_str_radix(line.split_once("0x").unwrap().1.trim_end_matches(';'), 16);
        let fingerprint = crc(&[id.unwrap(), 0, 1, 2, 2]);
        let mut words = vec![u32::from_le_bytes(*b"ELMN"), version, 7, serial, fingerprint, 1];
        words.extend([1.0, 2.0, 3.0, 4.0, bias, 0.25].map(f32::to_bits));
        words.push(crc(&words));
        bytes(&words)
    }

    #[track_caller]
    fn exports(&self) {
        self.elman(EXPORT).unwrap();
        let rows = self.elman("run adapted.onnx data.csv").unwrap().rows();
        common::assert_close(&rows[0], &[1.5, 3.25], "the adapted file");
    }
}

#[test]
fn only_the_learned_weights_change() {
    let file = |graph: Message| [&message().bytes(2, "a producer").0[..], &graph.file(17)].concat();
    let folder = Folder::learning(plain()).with("model.onnx", file(plain().bytes(10, "a note")));
    folder.exports();
    let adapted = body().floats("w", &[2, 2], &[1., 3., 2., 4.]).floats("b", &[2], &[0.5, 0.25]);
    assert_eq!(folder.read("adapted.onnx"), file(head(adapted).bytes(10, "a note")));
}

#[test]
fn weights_are_found_wherever_the_file_keeps_them() {
    let listed = [0.1, 0.2, 0.3, 0.4].iter().fold(tensor("", 1, &[2, 2]), |t, &v| t.float(4, v));
    let constant = node("Constant", "", "w").with("value", 4, message().bytes(5, listed));
    Folder::learning(head(body().node(constant).floats("b", &[2], &[0.0; 2]))).exports();

    let location = message().bytes(1, "location").bytes(2, "model.data");
    let external = tensor("wb", 1, &[3, 2]).bytes(13, location).int(14, 1);
    let split = body().tensor(external).ints("sizes", &[2, 1]).op("Split", "wb sizes", "w b");
    let data = bytes(&[0.1, 0.2, 0.3, 0.4, 0.0, 0.0].map(f32::to_bits));
    let folder = Folder::new().with("model.data", data).with_model(head(split));
    let checkpoint = folder.checkpoint(1, 0, 0.5);
    let folder = folder.with("learned.bin", checkpoint).with("data.csv", "5,0\n");
    folder.refuses("export model.onnx learned.bin -o model.data --force", "will not write over");
    folder.exports();
    fs::remove_file(folder.path("model.data")).unwrap();
    folder.elman("run adapted.onnx data.csv").unwrap();
}

#[test]
fn weights_that_have_no_place_of_their_own_are_refused() {
    let w = || body().floats("w", &[2, 2], &[0.1, 0.2, 0.3, 0.4]);
    let scaled = body().weights("u", &[2, 2]).floats("k", &[], &[3.0]).op("Mul", "u k", "w");
    let shared = w().floats("b", &[2], &[0.5, 0.7]).op("Sub", "t b", "s");
    for (graph, cause) in [
        (head(scaled.weights("b", &[2])), "MatMul node `p`: its weights cannot be traced back"),
        (head(w().floats("b", &[], &[0.7])), "MatMul node `p`: it needs its own value"),
        (shared.op("Gemm", "s w b", "y"), "Sub node `s`: it needs its own value"),
        (w().op("MatMul", "t w", "y"), "it has learned a bias, and the file has none"),
    ] {
        let folder = Folder::learning(graph);
        folder.elman(&format!("{RUN} --checkpoint learned.bin")).unwrap();
        folder.refuses(EXPORT, cause);
        assert!(!folder.path("adapted.onnx").exists());
    }
}

#[test]
fn of_two_slots_the_one_that_the_device_would_load_is_taken() {
    let folder = Folder::learning(plain());
    let slot = |serial, bias| [folder.checkpoint(1, serial, bias), vec![0xff; 76]].concat();
    let inverted = |slot: Vec<u8>| slot.into_iter().map(|byte| !byte).collect();
    let mut torn = slot(9, 7.0);
    torn[30] ^= 1;
    let newer_format = [folder.checkpoint(2, 9, 7.0), vec![0xff; 76]].concat();
    for (slots, warning) in [
        ([slot(4, 7.0), slot(5, 0.5)], ""),
        ([slot(0, 0.5), slot(u32::MAX, 7.0)], ""),
        ([vec![0xff; 128], slot(0, 0.5)], ""),
        ([slot(4, 7.0), inverted(slot(5, 0.5))], ""),
        ([newer_format, slot(1, 0.5)], ""),
        ([torn, slot(8, 0.5)], "fails its CRC"),
    ] {
        fs::write(folder.path("dump.bin"), slots.concat()).unwrap();
        let printed = folder.elman(&format!("{RUN} --checkpoint dump.bin")).unwrap();
        assert_eq!(printed.notes.is_empty(), warning.is_empty(), "{}", printed.notes);
        common::assert_close(&printed.noting(warning).rows()[0], &[1.5, 3.25], "the latest");
    }
}

#[test]
fn a_checkpoint_that_the_device_would_not_load_is_refused() {
    let folder = Folder::learning(plain());
    let other = Folder::learning(plain().op("Neg", "y", "unused")).read("learned.bin");
    for (file, cause) in [
        (Vec::new(), "holds no checkpoint"),
        (vec![0xff; 256], "holds no checkpoint"),
        (folder.read("learned.bin")[..40].into(), "cut short or damaged"),
        (folder.checkpoint(2, 0, 0.5), "has format 2"),
        (folder.checkpoint(1, 0, f32::NAN), "not finite"),
        (other, "of another model"),
    ] {
        fs::write(folder.path("bad.bin"), file).unwrap();
        folder.refuses("export model.onnx bad.bin -o adapted.onnx", cause);
    }
    folder.refuses(&format!("{EXPORT} --trainable"), "other layers");
    folder.elman(&format!("{EXPORT} --trainable=dense2")).unwrap();
}

#[test]
fn a_head_behind_an_int8_body_takes_its_checkpoint() {
    let graph = message().input("x", &[1, 2]).weights("u", &[2, 40]).weights("v", &[40, 2]);
    let graph = graph.op("MatMul", "x u", "a").op("Relu", "a", "r").weights("m", &[40, 40]);
    let graph = graph.op("MatMul", "r m", "c").op("Relu", "c", "s").op("MatMul", "s v", "t");
    let graph = head(graph.weights("w", &[2, 2]).weights("b", &[2]).output("y"));
    let folder = Folder::learning(graph).with("rows.csv", "5,0\n-1,2\n0,-3\n1,1\n");
    let int8 = format!("{RUN} --checkpoint learned.bin --int8 --calibrate rows.csv");
    folder.refuses(&int8, "say which layers");
    let rows = folder.elman(&format!("{int8} --trainable=1")).unwrap().rows();
    let floats = folder.elman(&format!("{RUN} --checkpoint learned.bin")).unwrap().rows();
    assert_ne!(rows, floats);
    common::compare(&rows[0], &floats[0], |want| 0.02 * (1.0 + want.abs())).unwrap();
}

#[test]
fn nothing_of_the_users_is_replaced() {
    let folder = Folder::learning(plain()).with("adapted.onnx", "mine");
    folder.refuses(EXPORT, "give `--force`");
    assert_eq!(folder.read("adapted.onnx"), b"mine");
    folder.elman(&format!("{EXPORT} --force")).unwrap();
    folder.exports();
    for input in ["model.onnx", "./learned.bin"] {
        let before = folder.read(input);
        folder.refuses(&format!("export model.onnx learned.bin -o {input} --force"), "will not");
        folder.refuses(&format!("{RUN} --checkpoint learned.bin -o {input}"), "will not");
        assert_eq!(folder.read(input), before);
    }
}
