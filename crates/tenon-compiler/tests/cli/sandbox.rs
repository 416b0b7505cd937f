//! A folder to run the program in.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use tenon::Array;

pub(crate) const TENON: &str = env!("CARGO_BIN_EXE_tenon");

pub(crate) struct Sandbox(TempDir);

pub(crate) struct Ran {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Sandbox {
    /// A folder that holds the repository's examples.
    pub(crate) fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        for name in ["shapes.onnx", "shapes.npz", "shapes.txt", "triangle.png"] {
            fs::copy(repository().join("examples").join(name), sandbox.path(name)).unwrap();
        }
        sandbox
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), contents).unwrap();
        self
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub(crate) fn save(&self, name: &str, arrays: &[(&str, &[usize], &[f32])]) -> &Self {
        let array =
            |&(name, shape, values): &(&str, _, &[f32])| (name.into(), Array::from_f32(shape, values.into()).unwrap());
        tenon::save_arrays(self.path(name), &arrays.iter().map(array).collect::<Vec<_>>()).unwrap();
        self
    }

    /// The shape and the values of each array of a file.
    pub(crate) fn load(&self, name: &str) -> Vec<(Vec<usize>, Vec<f32>)> {
        let arrays = tenon::load_arrays(self.path(name)).unwrap();
        arrays.iter().map(|(_, array)| (array.shape().to_vec(), array.to_f32())).collect()
    }

    pub(crate) fn listing(&self) -> Vec<PathBuf> {
        let mut paths: Vec<_> = fs::read_dir(&self.0).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths
    }

    /// `arguments` are split at spaces.
    pub(crate) fn command(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.0).args(arguments.split_whitespace());
        command
    }

    pub(crate) fn tenon(&self, arguments: &str) -> Ran {
        Ran::from(&mut self.command(TENON, arguments))
    }

    /// Checks that a command is refused with each of `parts` in its message, and that it leaves no file behind.
    #[track_caller]
    pub(crate) fn refuses(&self, arguments: &str, parts: &[&str]) {
        let before = self.listing();
        let stderr = self.tenon(arguments).exits(1).stderr;
        for part in parts {
            assert!(stderr.contains(part), "{part:?} is not in: {stderr}");
        }
        assert_eq!(self.listing(), before);
    }
}

impl From<&mut Command> for Ran {
    fn from(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        self
    }

    pub(crate) fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

pub(crate) fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}
