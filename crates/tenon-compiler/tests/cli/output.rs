//! Nothing that the user has is lost.

use crate::sandbox::Sandbox;

#[test]
fn a_refusal_leaves_the_earlier_output() {
    let sandbox = Sandbox::new();
    sandbox.write("out.tflite", "earlier");
    sandbox.refuses("compile shapes.onnx --output-name nothing -o out.tflite", &["nothing"]);
    sandbox.refuses("compile shapes.onnx --report no/report.html -o out.tflite", &["create its folder"]);
    assert_eq!(sandbox.read("out.tflite"), b"earlier");
}

#[test]
fn an_input_is_never_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.tenon("compile shapes.onnx -o m.tflite").exits(0);
    sandbox.save("in.npz", &[("image", &[1, 3, 32, 32], &[0.5; 3072])]);
    let files = || ["shapes.onnx", "m.tflite", "in.npz"].map(|name| sandbox.read(name));
    let before = files();
    for arguments in [
        "compile m.tflite -o ./m.tflite",
        "compile shapes.onnx --report shapes.onnx -o other.tflite",
        "compile shapes.onnx --verify --inputs in.npz --to tflite -o in.npz",
        "inspect shapes.onnx --html shapes.onnx",
        "run m.tflite --inputs in.npz -o in.npz",
    ] {
        sandbox.refuses(arguments, &["is also an input"]);
    }
    assert!(files() == before);
}

#[test]
fn a_companion_replaces_only_what_tenon_wrote() {
    for (arguments, companion) in [
        ("compile shapes.onnx -o app.c", "app.h"),
        ("compile shapes.onnx --emit-main -o app.c", "app_main.c"),
        ("compile shapes.onnx --profile micro --emit-header -o app.tflite", "app.h"),
    ] {
        let (sandbox, own) = (Sandbox::new(), "/* My wrapper for the code by tenon. */\n");
        sandbox.write(companion, own).refuses(arguments, &[companion, "is not tenon's"]);
        assert_eq!(sandbox.read(companion), own.as_bytes());
        std::fs::remove_file(sandbox.path(companion)).unwrap();
        sandbox.tenon(arguments).exits(0);
        sandbox.tenon(arguments).exits(0);
    }
}

#[test]
fn two_outputs_cannot_be_one_file() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("in")).unwrap();
    for report in ["./m.tflite", "in/../m.tflite", "M.tflite"] {
        sandbox.refuses(&format!("compile shapes.onnx --report {report} -o m.tflite"), &["two outputs"]);
    }
}

#[test]
fn each_run_writes_the_same_bytes() {
    let sandbox = Sandbox::new();
    sandbox.tenon("compile shapes.onnx -o a.tflite").exits(0);
    sandbox.tenon("compile shapes.onnx -o B.TFLITE").exits(0);
    assert!(sandbox.read("a.tflite") == sandbox.read("B.TFLITE"));
}

#[cfg(unix)]
mod unix {
    use std::fs;

    use crate::sandbox::{Ran, Sandbox, TENON};

    #[test]
    fn a_write_that_fails_or_is_killed_leaves_the_earlier_output() {
        // Past the shell's limit on a file's size, a write kills the process, or fails if that signal is ignored.
        for (trap, status) in [("trap '' XFSZ;", Some(1)), ("", None)] {
            let sandbox = Sandbox::new();
            sandbox.write("out.tflite", "earlier");
            let before = sandbox.listing();
            let script = format!("{trap} ulimit -c 0; ulimit -f 1; exec \"$0\" compile shapes.onnx -o out.tflite");
            assert_eq!(Ran::from(sandbox.command("sh", "-c").args([&script, TENON])).status, status);
            assert_eq!((sandbox.read("out.tflite"), sandbox.listing()), (b"earlier".into(), before));
        }
    }

    #[test]
    fn a_new_file_has_the_usual_permissions() {
        let sandbox = Sandbox::new();
        sandbox.write("usual", "").tenon("compile shapes.onnx -o m.tflite").exits(0);
        let [usual, written] = ["usual", "m.tflite"].map(|name| sandbox.path(name).metadata().unwrap().permissions());
        assert_eq!(written, usual);
    }

    #[test]
    fn a_link_stays_and_its_file_keeps_its_permissions() {
        use std::os::unix::fs::{PermissionsExt, symlink};
        let sandbox = Sandbox::new();
        sandbox.write("real.tflite", "earlier");
        fs::set_permissions(sandbox.path("real.tflite"), PermissionsExt::from_mode(0o640)).unwrap();
        symlink("real.tflite", sandbox.path("link.tflite")).unwrap();
        sandbox.tenon("compile shapes.onnx -o link.tflite").exits(0);
        assert!(sandbox.path("link.tflite").is_symlink());
        assert_eq!(&sandbox.read("real.tflite")[4..8], b"TFL3");
        assert_eq!(sandbox.path("real.tflite").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    }
}
