//! Published models on real speech, against what their makers' pipelines give.
//!
//! These tests run with `-- --include-ignored`, and need `ELMAN_SHARED` to name the folder that
//! has `audio`, `published`, `tflite` and `zoo`. The last two also need QEMU and the Arm targets.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use elman_import::{Audio, Model};

use crate::common::firmware::{cargo, scratch, update};
use crate::common::{compare, elman_in, floats, json};
use crate::results;

const TWO_STEPS: f32 = 2.0 / 32768.0;

fn shared(path: &str) -> PathBuf {
    Path::new(&env::var_os("ELMAN_SHARED").expect("ELMAN_SHARED is not set")).join(path)
}

fn sound(path: impl AsRef<Path>) -> Vec<f32> {
    let samples = hound::WavReader::open(path).unwrap().into_samples::<i16>();
    samples.map(|sample| f32::from(sample.unwrap()) / 32768.0).collect()
}

fn model(name: &str, settings: &str) -> Model {
    let audio = Audio::open(format!("../examples/audio/{settings}.toml")).unwrap();
    Model::open(shared(&format!("zoo/{name}/model.onnx"))).unwrap().with_audio(audio).unwrap()
}

/// What `elman run` prints.
fn run(name: &str, settings: &str, recording: &Path, more: &[&str]) -> String {
    let (model, settings) =
        (shared(&format!("zoo/{name}/model.onnx")), format!("../examples/audio/{settings}.toml"));
    let [model, recording] = [&*model, recording].map(|path| path.to_str().unwrap());
    elman_in(".", [&["run", model, recording, "--audio", &settings], more].concat()).unwrap()
}

fn speech_probabilities(recording: &str) -> Vec<f32> {
    floats(&json(shared("audio/silero.json"))[recording])
}

#[test]
#[ignore = "needs ELMAN_SHARED"]
fn gtcrn_gives_its_makers_sound() {
    let folder = tempfile::tempdir().unwrap();
    let clean = folder.path().join("clean.wav");
    run("gtcrn", "gtcrn", &shared("audio/noisy.wav"), &["-o", clean.to_str().unwrap()]);
    let expected = sound(shared("audio/noisy_gtcrn.wav"));
    assert_eq!(compare(&sound(clean), &expected, |_| TWO_STEPS), Ok(()));
}

#[test]
#[ignore = "needs ELMAN_SHARED"]
fn silero_gives_its_makers_probabilities() {
    for name in ["clean", "noisy"] {
        let rows = run("silero_vad_sequence", "silero", &shared(&format!("audio/{name}.wav")), &[]);
        let last = |row: &str| row.rsplit(',').next().unwrap().parse().unwrap();
        let found: Vec<f32> = rows.lines().skip(1).map(last).collect();
        assert_eq!(compare(&found, &speech_probabilities(name), |_| 1e-3), Ok(()), "{name}");
    }
}

/// The model's vectors have the makers' features of 60 frames, from frame 90 of the recording.
#[test]
#[ignore = "needs ELMAN_SHARED"]
fn firered_takes_its_makers_features() {
    let model = model("firered_vad", "firered");
    let found = model.audio_features().unwrap().push(&sound(shared("audio/noisy.wav")));
    let expected = floats(&json(shared("zoo/firered_vad/vectors.json"))["inputs"]["feat"]["data"]);
    assert_eq!(compare(&found[90..150].concat(), &expected, |_| 1e-3), Ok(()));
}

#[test]
#[ignore = "needs ELMAN_SHARED"]
fn silero_in_int8_holds_on_a_recording_that_it_was_not_calibrated_on() {
    let float = model("silero_vad_sequence", "silero");
    let rows = float.audio_features().unwrap().push(&sound(shared("audio/noisy.wav")));
    let found =
        results(&float.quantize(&rows, None).unwrap(), &sound(shared("audio/clean.wav"))).concat();
    let expected = speech_probabilities("clean");
    assert_eq!(compare(&found, &expected, |_| 0.1), Ok(()));
    assert!(found.iter().zip(&expected).filter(|(a, b)| (**a > 0.5) != (**b > 0.5)).count() <= 1);
}

fn okay_nabu() -> Model {
    let audio = Audio::open("../examples/audio/okay_nabu.toml").unwrap();
    Model::open(shared("tflite/published_okay_nabu/model.tflite"))
        .unwrap()
        .with_audio(audio)
        .unwrap()
}

/// Its makers' rule.
fn wakes(probabilities: &[f32]) -> bool {
    probabilities.windows(5).any(|five| five.iter().sum::<f32>() / 5.0 > 0.97)
}

#[test]
#[ignore = "needs ELMAN_SHARED"]
fn okay_nabu_wakes_to_its_word_alone() {
    let model = okay_nabu();
    for name in ["okay_nabu", "clean", "noisy"] {
        let found = results(&model, &sound(shared(&format!("audio/{name}.wav")))).concat();
        assert_eq!(wakes(&found), name == "okay_nabu", "{name}");
    }
}

/// The makers' other file has their front end inside it.
#[test]
#[ignore = "needs ELMAN_SHARED"]
fn fastenhancer_gives_what_its_own_front_end_does() {
    let samples = &sound(shared("audio/noisy.wav"))[16_000..][..40 * 256];
    let whole = Model::open(shared("zoo/fastenhancer_t_wave/model.onnx")).unwrap();
    let mut stream = whole.stream().unwrap();
    let step = |hop| stream.step(hop).and_then(|()| stream.output()).unwrap();
    let expected: Vec<f32> = samples.chunks(256).flat_map(step).collect();
    let found = results(&model("fastenhancer_t", "fastenhancer"), samples).concat();
    assert_eq!(compare(&found, &expected, |_| TWO_STEPS), Ok(()));
}

#[test]
#[ignore = "needs ELMAN_SHARED"]
fn the_dtln_example_gives_its_makers_sound() {
    let (folder, root) = (scratch("dtln"), fs::canonicalize("..").unwrap());
    for file in ["Cargo.toml", "build.rs", "src/lib.rs", "src/main.rs"] {
        let text = fs::read_to_string(Path::new("../examples/audio/dtln").join(file)).unwrap();
        update(&folder.join(file), text.replace("../../..", root.to_str().unwrap()));
    }
    let [first, second] =
        ["published/dtln_stage1", "zoo/dtln_stage2"].map(|it| shared(it).join("model.onnx"));
    let variables = format!("[env]\nDTLN_1 = {first:?}\nDTLN_2 = {second:?}\n");
    update(&folder.join(".cargo/config.toml"), variables);
    cargo(&folder, &["run", "--", shared("audio/noisy.wav").to_str().unwrap(), "clean.wav"]);
    let expected = sound(shared("audio/noisy_dtln.wav"));
    assert_eq!(compare(&sound(folder.join("clean.wav")), &expected, |_| TWO_STEPS), Ok(()));
}

/// QEMU's board, the target and the core, and where the flash and the stack start.
type Board = (&'static str, &'static str, &'static str, u32, u32);

const M0: Board = ("microbit", "thumbv6m-none-eabi", "cortex-m0", 0x100, 0x2000_4000);
const M4: Board = ("mps2-an386", "thumbv7em-none-eabihf", "cortex-m4", 0x100, 0x2040_0000);
const M55: Board =
    ("mps3-an547", "thumbv8m.main-none-eabihf", "cortex-m55", 0x6000_0000, 0x2140_0000);

/// A crate that has `main` as its program, and `samples` in the file `recording`.
fn firmware(name: &str, main: &str, recording: &str, samples: &[f32]) -> PathBuf {
    let folder = scratch(name);
    let manifest = format!(
        "[package]\nname = {name:?}\nedition = \"2024\"\n[dependencies]\n\
         elman.path = {:?}\n[profile.release]\nlto = true\npanic = \"abort\"\n[workspace]\n",
        fs::canonicalize("..").unwrap()
    );
    update(&folder.join("Cargo.toml"), manifest);
    update(&folder.join("src/main.rs"), main);
    update(&folder.join("src/board.rs"), include_str!("firmware/board.rs"));
    let samples = samples.iter().flat_map(|sample| ((sample * 32768.0) as i16).to_le_bytes());
    update(&folder.join("src").join(recording), Vec::from_iter(samples));
    folder
}

/// Builds the crate in `folder` and runs it. Gives the program, and the words that it printed.
fn emulate(folder: &Path, (machine, target, cpu, flash, stack): Board) -> (PathBuf, Vec<u32>) {
    let script = include_str!("firmware/link.x");
    update(
        &folder.join(format!("{cpu}.x")),
        format!("flash = {flash};\nstack = {stack};\n{script}"),
    );
    let flags = format!("build.rustflags = ['-Ctarget-cpu={cpu}', '-Clink-arg=-T{cpu}.x']");
    cargo(folder, &["build", "--release", "--target", target, "--config", &flags]);
    let program = scratch("target").join(target).join("release").join(folder.file_name().unwrap());

    let mut qemu = Command::new("timeout");
    qemu.args(["300", "qemu-system-arm", "-machine", machine, "-nographic", "-semihosting"]);
    let output = qemu.arg("-kernel").arg(&program).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{machine}: {printed}");
    (program, printed.lines().filter_map(|word| u32::from_str_radix(word, 16).ok()).collect())
}

/// A second of wind, and then the first words.
const FIRMWARE_SAMPLES: usize = 48 * 512;

#[test]
#[ignore = "needs ELMAN_SHARED, QEMU and the Arm targets"]
fn firmware_gives_the_same() {
    let samples = &sound(shared("audio/noisy.wav"))[..FIRMWARE_SAMPLES];
    let folder =
        firmware("audio_firmware", include_str!("firmware/main.rs"), "samples.bin", samples);
    model("gtcrn", "gtcrn").write(folder.join("src/gtcrn.rs")).unwrap();
    model("silero_vad_sequence", "silero").write(folder.join("src/silero.rs")).unwrap();

    let clean = &sound(shared("audio/noisy_gtcrn.wav"))[..FIRMWARE_SAMPLES];
    let speech = &speech_probabilities("noisy")[..FIRMWARE_SAMPLES / 512];
    assert!(speech.iter().any(|&it| it > 0.9) && speech.iter().any(|&it| it < 0.1));
    for board in [M4, M55] {
        let found: Vec<f32> = emulate(&folder, board).1.into_iter().map(f32::from_bits).collect();
        let (found_clean, found_speech) = found.split_at(FIRMWARE_SAMPLES);
        assert_eq!(compare(found_clean, clean, |_| TWO_STEPS), Ok(()), "GTCRN on {}", board.2);
        assert_eq!(compare(found_speech, speech, |_| 1e-3), Ok(()), "Silero on {}", board.2);
    }
}

/// The M0's board has 16 KB of RAM, and the stack is all that the program has.
#[test]
#[ignore = "needs ELMAN_SHARED, QEMU and the Arm targets"]
fn okay_nabu_wakes_as_firmware_that_has_no_floats() {
    // Other speech, in silence and in wind, and then the word.
    let other = ["clean", "noisy"]
        .map(|name| sound(shared(&format!("audio/{name}.wav")))[16_000..36_000].to_vec());
    let samples = [other.concat(), sound(shared("audio/okay_nabu.wav"))].concat();
    let folder = firmware("wake_firmware", include_str!("firmware/wake.rs"), "wake.bin", &samples);
    let model = okay_nabu();
    model.write(folder.join("src/okay_nabu.rs")).unwrap();

    let (host, word) =
        (results(&model, &samples).concat(), other.concat().len() / model.audio().unwrap().hop());
    for board in [M0, M4] {
        let (program, words) = emulate(&folder, board);
        let found: Vec<f32> = words.into_iter().map(|word| word as f32 / 32768.0).collect();
        assert_eq!(compare(&found, &host, |_| 0.0), Ok(()), "{}", board.2);
        assert!(!wakes(&found[..word]) && wakes(&found[word..]));
        let symbols = Command::new("arm-none-eabi-nm").arg(program).output().unwrap().stdout;
        let symbols = String::from_utf8(symbols).unwrap();
        let is_float = |name: &&str| {
            ["__aeabi_f", "__aeabi_d", "2f", "sf3"]
                .iter()
                .any(|it| name.contains(it) && name.starts_with("__"))
        };
        assert!(
            symbols.contains("reset") && !symbols.split_whitespace().any(|it| is_float(&it)),
            "{symbols}"
        );
    }
}
