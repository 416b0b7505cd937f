//! The attributes of each op.

use super::attributes::{parse_field, print_field};
use super::{Cursor, Printer, Text};
use crate::op::{Binary, Compare, Unary, for_each_op};
use crate::{Op, Result, error};

macro_rules! ops {
    ($($name:literal => $variant:ident $(($only:ident))? $({ $($field:ident),+ })? [$($property:ident),*],)+) => {
        pub(super) fn print_attributes(op: &Op, out: &mut Printer) {
            match op {
                Op::Unary(_) | Op::Binary(_) | Op::Compare(_) => {}
                $(Op::$variant $(($only))? $({ $($field),+ })? => {
                    $(out.put(' '); $only.print(out);)?
                    $($(out.put(' '); print_field(stringify!($field), $field, out);)+)?
                })+
            }
        }

        pub(super) fn parse(name: &str, text: &mut Cursor) -> Result<Op> {
            match name {
                $($name => {
                    $(let $only = Text::parse(text)?;)?
                    $($(let $field = parse_field(stringify!($field), text)?;)+)?
                    Ok(Op::$variant $(($only))? $({ $($field),+ })?)
                })+
                _ => family_member(name).ok_or_else(|| error!("there is no op {name:?}")),
            }
        }
    };
}

for_each_op!(ops);

fn family_member(name: &str) -> Option<Op> {
    let unary = Unary::from_name(name).map(Op::Unary);
    unary.or(Binary::from_name(name).map(Op::Binary)).or(Compare::from_name(name).map(Op::Compare))
}
