//! What a file holds. That its operators compute the right numbers is for the `kernels` test.

use std::collections::HashSet;

use bytes::Bytes;
use tenon_ir::{Builder, DType, Dim, Element, Model, Op, Quant, State, Tensor, Type};

use crate::schema::{self, Activation, Builtin, Options, Padding};
use crate::{Flavour, Profile};

fn model(text: &str) -> Model {
    tenon_testing::model_of(text.parse().unwrap())
}

fn file(model: &Model, flavour: Flavour) -> Bytes {
    let mut file = Vec::new();
    super::write(&model.clone().into(), crate::target(flavour, Profile::Cpu), &mut file).unwrap();
    file.into()
}

fn tables(text: &str) -> schema::Model {
    schema::Model::read(&file(&model(text), Flavour::TfLite)).unwrap()
}

/// Each operator of a subgraph, with its version.
fn operators(tables: &schema::Model, subgraph: usize) -> Vec<(Builtin, i32)> {
    let code = |operator: &schema::Operator| &tables.operator_codes[operator.code_index as usize];
    let codes = tables.subgraphs[subgraph].operators.iter().map(code);
    codes.map(|code| (Builtin::from_code(code.number()).unwrap(), code.version)).collect()
}

fn builtins(tables: &schema::Model) -> Vec<Builtin> {
    operators(tables, 0).into_iter().map(|(builtin, _)| builtin).collect()
}

const CONV: &str = "
    %x = input f32[1,6,6,2]
    %w = constant f32[4,3,3,2] ...
    %c = conv %x %w window=[3 stride 2 pad [0,1],3 stride 2 pad [0,1]] groups=1
    %r = reshape %c [1,36]
    %y = clamp %r min=0 max=6";

#[test]
fn a_convolution_gets_its_padding_by_name_and_absorbs_a_clamp_behind_a_reshape() {
    let tables = tables(&format!("{CONV}\nreturn %y"));
    assert_eq!(builtins(&tables), [Builtin::CONV_2D, Builtin::RESHAPE]);
    let Options::Conv2d(options) = &tables.subgraphs[0].operators[0].options else { panic!("no options") };
    assert_eq!((options.padding, options.activation), (Padding::Same, Activation::Relu6));
}

#[test]
fn a_clamp_stays_where_something_else_reads_its_operand() {
    for other in ["%c", "%r"] {
        let tables = tables(&format!("{CONV}\nreturn %y {other}"));
        assert_eq!(builtins(&tables), [Builtin::CONV_2D, Builtin::RESHAPE, Builtin::RELU6]);
    }
}

#[test]
fn each_operator_has_the_lowest_version_that_runs_it() {
    for (text, expected) in [
        ("%x = input f32[2,3]\n%y = add %x %x", (Builtin::ADD, 1)),
        ("%x = input i64[2,3]\n%y = add %x %x", (Builtin::ADD, 4)),
        ("%x = input i8<0.5,0>[2,3]\n%y = transpose %x [1,0]", (Builtin::TRANSPOSE, 2)),
        ("%x = input f32[2,2,2,2,2,2]\n%y = transpose %x [5,4,3,2,1,0]", (Builtin::TRANSPOSE, 6)),
        ("%x = input f32[1,3]\n%y = broadcast %x [2,3]", (Builtin::BROADCAST_TO, 2)),
        ("%x = input f16[3]\n%y = cast %x f32", (Builtin::CAST, 5)),
        (
            "%x = input f32[1,2,2,4]\n%w = constant f32[2,1,1,2] ...\n%y = conv %x %w window=[1,1] groups=2",
            (Builtin::CONV_2D, 6),
        ),
    ] {
        assert_eq!(operators(&tables(&format!("{text}\nreturn %y")), 0), [expected], "{text}");
    }
}

#[test]
fn every_output_is_a_named_tensor_of_its_own() {
    let tables = tables("%x = input f32[2]\n%c = constant f32[1] [5]\n%t = tanh %x\nreturn %t %x %t %c");
    let (main, signature) = (&tables.subgraphs[0], &tables.signatures[0]);
    let names = |ids: &[i32]| ids.iter().map(|&id| main.tensors[id as usize].name.as_str()).collect::<Vec<_>>();
    assert_eq!((names(&main.inputs), names(&main.outputs)), (vec!["x0"], vec!["y0", "y1", "y2", "y3"]));
    let signed: Vec<_> = signature.outputs.iter().map(|port| port.tensor as i32).collect();
    assert_eq!((signature.key.as_str(), &signed), ("serving_default", &main.outputs));
}

#[test]
fn no_two_tensors_share_a_name() {
    let tables = tables(&format!("{CONV}\n%t = transpose %y [1,0]\n%u = tanh %t\n%v = tanh %u\nreturn %v"));
    let names: HashSet<&str> = tables.subgraphs[0].tensors.iter().map(|tensor| tensor.name.as_str()).collect();
    assert!(names.len() == tables.subgraphs[0].tensors.len() && !names.contains(""), "{names:?}");
}

#[test]
fn the_offsets_of_appended_files_count_from_the_start_of_the_file() {
    let mut model = model("%x = input f32[2]\n%y = tanh %x\nreturn %y");
    crate::metadata::add_labels(&mut model, &["cat".into(), "dog".into()]).unwrap();
    let file = file(&model, Flavour::TfLite);
    let offset_at = |at: usize| u32::from_le_bytes(file[at..at + 4].try_into().unwrap()) as usize;
    // The last record tells where the directory is, and its first entry where the file is.
    let directory = offset_at(file.len() - 6);
    assert!(file[directory..].starts_with(b"PK\x01\x02"));
    assert!(file[offset_at(directory + 42)..].starts_with(b"PK\x03\x04"));
}

#[test]
fn a_size_that_two_inputs_share_is_checked_where_it_is_read() {
    let text = "%x = input f32[n]\n%z = input f32[n]\n%s = add %x %z\n%r = reshape %s [1,n]";
    let tables = tables(&format!("{text}\n%y = broadcast %r [n,n]\nreturn %y"));
    use Builtin::*;
    assert_eq!(builtins(&tables)[2..12], [SHAPE, GATHER, SHAPE, GATHER, SUB, LESS, CAST, FLOOR_DIV, GATHER, ADD]);
}

#[test]
fn only_an_index_that_may_lie_outside_its_axis_is_checked() {
    let checks = |indices: &str| {
        let tables =
            tables(&format!("%x = input f32[2,3]\n%i = {indices}\n%y = gather %x %i axis=1 batch_dims=1\nreturn %y"));
        builtins(&tables).contains(&Builtin::FLOOR_DIV)
    };
    assert!(checks("input i32[2,1]"));
    assert!(!checks("constant i32[2,1] [2,0]") && !checks("arg_reduce %x kind=max axis=1 dtype=i32"));
}

#[test]
fn the_counter_of_a_loop_is_checked_only_if_it_may_pass_the_end() {
    let checks = |steps: usize| {
        let mut b = tenon_eval::builder();
        let x = b.input(Type::new(DType::F32, [3, 2])).unwrap();
        let results = Builder::counted_loop(&mut b, &steps.into(), &[x], |b, step, variables| {
            let row = b.gather(x, step, 0).and_then(|row| b.unsqueeze(row, &[0]))?;
            Ok(vec![b.update_at(variables[0], 0, step, row)?])
        });
        let model = tenon_testing::model_of(b.finish(&results.unwrap()).unwrap());
        let tables = schema::Model::read(&file(&model, Flavour::TfLite)).unwrap();
        operators(&tables, 2).iter().filter(|(builtin, _)| *builtin == Builtin::FLOOR_DIV).count()
    };
    assert_eq!([checks(3), checks(4)], [0, 2]);
}

#[test]
fn equal_constants_share_a_buffer() {
    let tables = tables(
        "%x = input f32[2]
        %a = constant f32[2] [1,2]
        %b = constant f32[2] [1,2]
        %c = constant f32[2] [1,3]
        %s = add %x %a
        %t = mul %s %b
        %u = sub %t %c
        return %u",
    );
    assert_eq!(tables.buffers.iter().map(|buffer| buffer.data.len()).collect::<Vec<_>>(), [0, 8, 8, 16]);
}

#[test]
fn shape_arithmetic_is_written_only_where_minus_one_will_not_do() {
    let one = tables("%x = input f32[n,6]\n%y = reshape %x [n,2,3]\nreturn %y");
    assert_eq!(builtins(&one), [Builtin::RESHAPE]);
    assert_eq!(one.subgraphs[0].tensors[0].shape_signature, Some(vec![-1, 6]));
    let two = tables("%x = input f32[n,m,6]\n%y = reshape %x [n,2*m,3]\nreturn %y");
    use Builtin::*;
    assert_eq!(builtins(&two), [SHAPE, GATHER, GATHER, MUL, CONCATENATION, RESHAPE]);
}

#[test]
fn the_same_text_gives_the_same_bytes() {
    let text = "%x = input f32[n,m]\n%z = non_zero %x\n%t = transpose %z [1,0]\n%y = reshape %x [m,n]\nreturn %t %y";
    assert_eq!(file(&model(text), Flavour::Circle), file(&model(text), Flavour::Circle));
}

fn counter() -> Model {
    let mut model = model("%x = input f32[2]\n%s = input f32[2]\n%y = add %x %s\nreturn %y %y");
    model.inputs.pop();
    model.outputs.pop();
    model.states.push(State { name: "sum".into(), initial: Tensor::vector(vec![1f32, 2.0]) });
    model
}

#[test]
fn state_is_a_resource_variable_with_an_initializer() {
    use Builtin::*;
    let tables = schema::Model::read(&file(&counter(), Flavour::TfLite)).unwrap();
    assert_eq!(builtins(&tables), [CALL_ONCE, VAR_HANDLE, READ_VARIABLE, ADD, ASSIGN_VARIABLE]);
    assert_eq!(operators(&tables, 1), [(VAR_HANDLE, 1), (ASSIGN_VARIABLE, 1)]);
    assert_eq!((tables.subgraphs[0].inputs.len(), tables.subgraphs[0].outputs.len()), (1, 1));
}

#[test]
fn a_circle_output_that_an_operator_reads_is_copied_last() {
    let model = model("%x = input f32[2]\n%t = tanh %x\n%y = exp %t\nreturn %y %t");
    let tables = schema::Model::read(&file(&model, Flavour::Circle)).unwrap();
    assert_eq!(builtins(&tables), [Builtin::TANH, Builtin::EXP, Builtin::RESHAPE]);
}

#[test]
fn a_circle_loop_shares_no_tensor_with_a_kernel() {
    let mut b = tenon_eval::builder();
    let (x, start) = (b.input(Type::new(DType::F32, [2])).unwrap(), b.constant(Tensor::vector(vec![1f32, 2.0])));
    let sum = b.add(x, start).unwrap();
    let last = Builder::counted_loop(&mut b, &3.into(), &[start], |b, _, now| Ok(vec![b.mul(now[0], sum)?])).unwrap();
    let y = b.sub(last[0], sum).unwrap();
    let model = tenon_testing::model_of(b.finish(&[y]).unwrap());
    let tables = schema::Model::read(&file(&model, Flavour::Circle)).unwrap();
    let (loops, kernels): (Vec<_>, Vec<_>) =
        tables.subgraphs[0].operators.iter().partition(|it| !it.callees().is_empty());
    assert!(kernels.iter().flat_map(|kernel| &kernel.inputs).all(|x| !loops[0].inputs.contains(x)));
}

#[test]
fn circle_has_only_the_forms_of_products_and_reshapes_that_onert_reads() {
    let text = "%x = input f32[1,1,3]\n%w = constant f32[1,3] ...\n%p = fully_connected %x %w asymmetric=false
        %y = reshape %p []\nreturn %y";
    let tables = schema::Model::read(&file(&model(text), Flavour::Circle)).unwrap();
    use Builtin::*;
    assert_eq!(builtins(&tables), [RESHAPE, FULLY_CONNECTED, RESHAPE, SQUEEZE]);
}

#[test]
fn circle_names_an_output_whose_size_onert_learns_too_late() {
    let lacks = |body: &str| {
        let model = model(&format!("%x = input f32[n,m,4]\n{body}\nreturn %y"));
        let target = crate::target(Flavour::Circle, Profile::Cpu);
        super::write(&model.into(), target, &mut Vec::new()).unwrap().onert_lacks
    };
    let swapped = "%r = reshape %x [m,n,4]";
    assert_eq!(lacks(&format!("{swapped}\n%y = exp %r")), ["outputs of a computed shape in its Python package"]);
    assert!(lacks(&format!("{swapped}\n%y = reduce %r kind=sum axes=[0,1]")).is_empty());
    assert!(lacks("%y = reshape %x [n*m,4]").is_empty());
}

#[test]
fn the_micro_header_holds_the_file_and_registers_its_operators() {
    let file = file(&counter(), Flavour::TfLite);
    let header = crate::micro::header(&file, "2 */ kws").unwrap();
    let array = &header[header.rfind('{').unwrap() + 1..header.rfind('}').unwrap()];
    let bytes = array.split_whitespace().map(|byte| u8::from_str_radix(&byte[2..4], 16).unwrap());
    assert_eq!(bytes.collect::<Vec<_>>(), file);
    let registered: Vec<_> = header.split("resolver.Add").skip(1).map(|rest| rest.split('(').next().unwrap()).collect();
    assert_eq!(registered, ["Add", "AssignVariable", "CallOnce", "ReadVariable", "VarHandle"]);
    assert!(header.contains("#define MODEL_2____KWS_RESOURCE_VARIABLES 1\n"), "{header}");
}

#[test]
fn a_branch_gives_a_constant_as_it_is_and_a_size_through_a_select() {
    let mut b = tenon_eval::builder();
    let condition = b.input(Type::new(DType::Bool, [1])).unwrap();
    let x = b.input(Type::new(DType::F32, [Dim::named("n")])).unwrap();
    let results = Builder::if_else(&mut b, condition, |b, taken| {
        Ok(vec![b.tanh(x)?, b.dims(DType::I32, &[if taken { Dim::named("n") } else { 7.into() }])?])
    });
    let model = Model::new(b.finish(&results.unwrap()).unwrap(), ["condition", "x"], ["y", "size"]);
    let tables = schema::Model::read(&file(&model, Flavour::TfLite)).unwrap();
    assert_eq!(operators(&tables, 1).last(), Some(&(Builtin::SELECT_V2, 1)));
    assert_eq!(operators(&tables, 2), [(Builtin::TANH, 1)]);
}

#[test]
fn an_operator_gets_a_copy_of_a_view_whose_memory_litert_would_overwrite_too_early() {
    let copies = |source: &str, last: &str| {
        let text = format!(
            "%x = input f32[2,3]\n%a = tanh %x\n%m = {source}\n%v = reshape %m [6]\n\
             %s = softmax %v axis=0 beta=1\n%t = tanh {last}\nreturn %s %t"
        );
        builtins(&tables(&text)).iter().filter(|&&builtin| builtin == Builtin::SLICE).count()
    };
    assert_eq!(copies("add %a %x", "%m"), 1);
    // Nothing else reads it; and twice, it is the first in its memory.
    assert_eq!([copies("add %a %x", "%x"), copies("sin %a", "%m"), copies("add %x %x", "%m")], [0; 3]);
}

#[test]
fn circle_quantizes_floats_to_unsigned_levels_first() {
    let mut b = tenon_eval::builder();
    let x = b.input(Type::new(DType::F32, [2])).unwrap();
    let y = b.emit(Op::Quantize(Element::quantized(DType::I8, Quant::per_tensor(0.5, -3))), &[x]).unwrap();
    let model = Model::new(b.finish(&[y]).unwrap(), ["x"], ["y"]);
    let zero_points = |flavour| {
        let mut tables = schema::Model::read(&file(&model, flavour)).unwrap();
        let scales = tables.subgraphs.remove(0).tensors.into_iter().filter_map(|tensor| tensor.quantization);
        scales.flat_map(|quantization| quantization.zero_points).collect::<Vec<_>>()
    };
    assert_eq!((zero_points(Flavour::TfLite), zero_points(Flavour::Circle)), (vec![-3], vec![125, -3]));
}
