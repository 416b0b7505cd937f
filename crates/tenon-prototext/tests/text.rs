use std::collections::BTreeMap;

use bytes::Bytes;
use tenon_prototext::{from_text, parse, text_fields};

#[derive(Debug, Default, PartialEq)]
struct Sample {
    name: String,
    raw: Bytes,
    whole: Vec<i64>,
    real: Vec<f32>,
    flag: Option<bool>,
    kind: i32,
    child: Vec<Sample>,
    table: BTreeMap<String, u64>,
}
text_fields!(Sample { name, raw, whole, real, flag, kind in &[("A", 1), ("B", 2)], child, table; ignored: note });

fn read(text: &str) -> Sample {
    from_text(text.as_bytes()).unwrap()
}

#[test]
fn numbers_take_every_spelling() {
    let sample =
        read("whole: [10, -0x1F, 017, - 3, -9223372036854775808] real: [1, .5, 2.f, 1e-2, -inf, 1E+1F, -0, NaN]");
    assert_eq!(sample.whole, [10, -31, 15, -3, i64::MIN]);
    assert_eq!(sample.real[..6], [1.0, 0.5, 2.0, 0.01, f32::NEG_INFINITY, 10.0]);
    assert!(sample.real[6].is_sign_negative() && sample.real[7].is_nan());
}

#[test]
fn strings_unescape_and_join() {
    let sample = read(r##"raw: "\000\377\x41\n\"#" 'b\'' name: "é\u00e9""##);
    assert_eq!(&sample.raw[..], b"\0\xFFA\n\"#b'");
    assert_eq!(sample.name, "éé");
}

#[test]
fn messages_take_every_spelling() {
    let sample = read("child { kind: B }, child: < kind: 1 >; child [{ flag: t }] table { key: 'k' value: 7 } note {}");
    assert_eq!(sample.child.iter().map(|child| child.kind).collect::<Vec<_>>(), [2, 1, 0]);
    assert_eq!((sample.child[2].flag, sample.table["k"]), (Some(true), 7));
    assert_eq!(parse(b"[a.b/c.d] { e: 1 }").unwrap().fields[0].name, "[a.b/c.d]");
}

#[test]
fn how_a_file_was_saved_does_not_matter() {
    let clean = read("name: 'a'\nchild {\n  whole: 1\n}\n");
    let mut saved = "\u{FEFF}# 모델\r\n\r\nname:\t'a'\r\nchild\t{ # ".as_bytes().to_vec();
    saved.extend(b"caf\xE9\rwhole: 1\r\n}");
    assert_eq!(from_text::<Sample>(&saved).unwrap(), clean);
}

#[test]
fn errors_give_line_and_column() {
    for (text, message) in [
        ("name: 'a'\r\n\tnome: 1", "line 2, column 2: there is no field `nome` here"),
        ("name: 'é' whole 1", "line 1, column 17: expected `:` or `{` after `whole`, found `1`"),
        ("child {\n  name: 'a\n}", "line 2, column 9: this string is not closed on its line"),
        ("\nchild {\n", "line 2, column 7: the file ends before this message's `}`"),
        ("child {}\n}", "line 2, column 1: expected a field name, found `}`"),
        ("real: 1.2.3", "line 1, column 7: expected a number, found `1.2.3`"),
        ("real: [1 2]", "line 1, column 10: expected `,` or `]`, found `2`"),
        ("raw: '\\q'", "line 1, column 7: malformed escape sequence"),
        ("kind: C", "line 1, column 1: `C` is not a value of `kind`"),
        ("kind: A kind: B", "line 1, column 9: `kind` is given twice"),
        ("name: 3", "line 1, column 1: `name` takes a string in quotes, not 3"),
        ("name: “a”", "line 1, column 7: unexpected character '“'"),
    ] {
        assert_eq!(from_text::<Sample>(text.as_bytes()).unwrap_err().to_string(), message);
    }
    assert!(parse(b"\xFF\xFEn\0").unwrap_err().cause.contains("UTF-16"));
}

#[test]
fn nesting_is_bounded() {
    assert!(parse(format!("{}{}", "a{".repeat(100), "}".repeat(100)).as_bytes()).is_ok());
    assert_eq!(parse("a{".repeat(100_000).as_bytes()).unwrap_err().cause, "messages nest more than 100 deep");
}
