//! `elman profile`, run outside the checkout.
//!
//! The tests that need QEMU and the Rust targets for Arm run with `-- --include-ignored`. With
//! `ELMAN_MCU_COST` set to another program that prices a marked region, they compare with it too.
#![cfg(feature = "cli")]

mod common;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use common::firmware::scratch;
use common::onnx::{message, node};
use common::{WATCH_DATA, WATCH_MODEL};
use serde_json::Value;

fn absolute(path: &str) -> PathBuf {
    fs::canonicalize(path).unwrap()
}

fn profile(folder: &Path, model: &str, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_elman"));
    command.arg("profile").arg(absolute(model)).args(arguments.split(' ')).current_dir(folder);
    command.env("ELMAN_CACHE", scratch("cache"));
    command
}

fn printed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

fn complaint(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(!status.success() && stdout.is_empty());
    String::from_utf8(stderr).unwrap()
}

/// Runs the command with `--json --keep`, and checks that its figures add up.
fn measured(model: &str, core: &str, more: impl FnOnce(&mut Command)) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let mut command = profile(folder.path(), model, &format!("--core {core} --json --keep kept"));
    more(&mut command);
    let json: Value = serde_json::from_str(&printed(&mut command)).unwrap();
    let sum = |keys: &str| keys.split(' ').map(|key| json[key].as_u64().unwrap()).sum::<u64>();
    assert_eq!(sum("cycles"), cycles_of(&json, ""));
    assert_eq!(sum("flash_bytes"), sum("code_bytes weight_bytes"));
    assert_eq!(sum("ram_bytes"), sum("state_bytes scratch_bytes stack_bytes"));
    if json["period"] == 1 {
        assert_eq!(sum("cycles"), sum("step_cycles output_cycles"));
    }

    let elf = folder.path().join(format!("kept/{core}.elf"));
    assert!(fs::read(&elf).unwrap().starts_with(b"\x7fELF"));
    if let Some(other) = env::var_os("ELMAN_MCU_COST") {
        let board = match core {
            "m0" => "--machine microbit",
            "m4" => "--machine mps2-an386",
            "m33" => "--machine mps2-an505 --core m4",
            _ => "--machine mps3-an547",
        };
        let cost = printed(Command::new(other).arg(elf).arg("--json").args(board.split(' ')));
        let cost: Value = serde_json::from_str(&cost).unwrap();
        assert_eq!((&cost["case"], &cost["cycles"]), (&"step".into(), &json["cycles"]));
    }
    json
}

/// The cycles of the layers whose names hold `name`.
fn cycles_of(json: &Value, name: &str) -> u64 {
    let layers = json["layers"].as_array().unwrap().iter();
    let named = layers.filter(|layer| layer["name"].as_str().unwrap().contains(name));
    named.map(|layer| layer["cycles"].as_u64().unwrap()).sum()
}

#[test]
#[ignore = "needs QEMU and the Rust targets for Arm"]
fn each_core_gets_its_own_kernels_and_each_layer_its_own_cycles() {
    // The exercise model has 3,360 multiply-adds in its GRU, and 224 in its dense layer.
    for (core, cycles_each) in [("m4", 3.0..6.5), ("m33", 3.0..6.5), ("m55", 0.5..2.0)] {
        let json = measured(WATCH_MODEL, core, |command| _ = command.args(["--rate", "50"]));
        for (layer, work) in [("gru1", 3360.0), ("dense1", 224.0)] {
            let each = cycles_of(&json, layer) as f64 / work;
            assert!(cycles_each.contains(&each), "{core}, {layer}: {each}");
        }
        let number = |key: &str| json[key].as_f64().unwrap();
        assert_eq!(number("clock_hz"), 50.0 * number("cycles"));
        assert_eq!(number("state_bytes"), 128.0);
        assert!((15132.0..15200.0).contains(&number("weight_bytes")), "{json}");
        assert!((1000.0..8000.0).contains(&number("code_bytes")), "{json}");
        assert!((100.0..1500.0).contains(&number("stack_bytes")), "{json}");
    }
}

#[test]
#[ignore = "needs QEMU and the Rust targets for Arm"]
fn it_takes_the_options_of_import() {
    let rows = tempfile::NamedTempFile::new().unwrap();
    let recordings = fs::read_to_string(WATCH_DATA).unwrap();
    fs::write(&rows, recordings.split_inclusive('\n').take(200).collect::<String>()).unwrap();
    let json = measured(WATCH_MODEL, "m0", |command| {
        command.args(["--int8", "--columns", "4-6", "--calibrate"]).arg(rows.path());
    });
    assert!(json["weight_bytes"].as_u64().unwrap() < 5000, "{json}");
    assert!((3 * 3360..12 * 3360).contains(&cycles_of(&json, "gru1")), "{json}");
}

#[test]
#[ignore = "needs QEMU and the Rust targets for Arm"]
fn a_step_behind_a_stride_is_the_mean_of_a_period() {
    // 16,384 multiply-adds in every fourth step, and a result too large for the stack.
    let convolution = node("Conv", "x w", "c").with_ints("strides", &[4]);
    let graph = message().input("x", &[1, 16, -1]).weights("w", &[256, 16, 4]).node(convolution);
    let graph = graph.op("Tanh", "c", "t").weights("v", &[2, 256, 1]).op("Conv", "t v", "y");
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, graph.output("y").file(17)).unwrap();

    let json = measured(file.path().to_str().unwrap(), "m4", |it| _ = it.args(["--rate", "4"]));
    let number = |key: &str| json[key].as_u64().unwrap();
    assert_eq!(number("period"), 4);
    assert!(number("longest_step_cycles").max(number("output_cycles")) > 2 * 16384, "{json}");
    let whole = 4 * number("step_cycles") + number("output_cycles");
    assert!(whole.abs_diff(number("cycles")) <= 2, "{json}");
    assert_eq!(json["clock_hz"], number("cycles") as f64);
    assert!(number("scratch_bytes") >= 1024, "{json}");
}

#[test]
#[ignore = "needs QEMU and the Rust targets for Arm"]
fn the_report_says_what_is_modelled() {
    let (folder, model) =
        (tempfile::tempdir().unwrap(), "tests/exports/legacy_two_inputs/model.onnx");
    let report = printed(&mut profile(folder.path(), model, "--core m33 --rate 16000"));
    for words in ["Cycles are modelled", "priced as an M4", "MHz for 16000 steps a second"] {
        assert!(report.contains(words), "{report}");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
#[cfg(unix)]
fn a_missing_tool_gets_the_line_that_installs_it() {
    use std::os::unix::fs::PermissionsExt;

    let folder = tempfile::tempdir().unwrap();
    for (advice, tool) in [
        ("apt install qemu-system-arm", "qemu-system-arm"),
        ("apt install binutils-arm-none-eabi", "arm-none-eabi-objdump"),
        ("https://rustup.rs", "rustc"),
        ("`rustup target add thumbv7em-none-eabihf`", "cargo"),
    ] {
        let mut command = profile(folder.path(), WATCH_MODEL, "--core m4");
        let complaint = complaint(command.env("PATH", folder.path()).env_remove("RUSTC"));
        assert!(complaint.contains(advice), "{complaint}");
        // As rustc, this stand-in names a folder of libraries that is not there.
        let path = folder.path().join(tool);
        fs::write(&path, "#!/bin/sh\necho nowhere\n").unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
}

#[test]
fn a_rate_must_be_a_positive_number() {
    for rate in ["0", "-1", "nan", "inf", "fast"] {
        let arguments = format!("--core m4 --rate={rate}");
        let complaint = complaint(&mut profile(".".as_ref(), WATCH_MODEL, &arguments));
        assert!(complaint.contains("a number above 0"), "{complaint}");
    }
}

#[test]
#[ignore = "needs QEMU and the Rust targets for Arm"]
fn learning_takes_the_reported_ram_and_at_most_four_times_inference() {
    let (model, folder) = ("tests/convolutions/legacy_crnn_keywords/model.onnx", Path::new("."));
    let report =
        elman_import::Model::open(model).unwrap().trainable(None, None).unwrap().to_string();
    let reported = report.split_once(" bytes of RAM: ").unwrap().0.rsplit(' ').next().unwrap();
    for core in ["m4", "m55"] {
        let json =
            printed(&mut profile(folder, model, &format!("--core {core} --json --trainable")));
        let json: Value = serde_json::from_str(&json).unwrap();
        let sum = |of: &Value, keys: &str| {
            keys.split(' ').map(|key| of[key].as_u64().unwrap()).sum::<u64>()
        };
        let learning = |keys| sum(&json["learning"], keys);
        let inference = learning("inference_cycles");
        assert!(
            (2 * inference..=4 * inference).contains(&learning("cycles update_cycles")),
            "{json}"
        );

        let bytes = learning("model_bytes gradient_bytes tape_bytes work_bytes");
        assert_eq!(
            sum(&json, "ram_bytes"),
            bytes + sum(&json, "state_bytes scratch_bytes stack_bytes")
        );
        assert!((bytes..bytes + 128).contains(&reported.parse().unwrap()), "{reported}: {json}");
    }
}
