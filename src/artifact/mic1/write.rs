//! Writes mic@1.

use super::to_rfc;
use crate::ir::{Attr, Function, IRModule, Inst, Op, Port, Region, Type, Value, joined, quoted};
use indexmap::IndexSet;

/// The text of a module that verifies.
pub fn write(module: &IRModule) -> String {
    let mut writer = Writer {
        module,
        symbols: IndexSet::new(),
        types: IndexSet::new(),
        nodes: Vec::new(),
        last_node: 0,
        code: String::new(),
    };
    module.functions.iter().for_each(|function| writer.function(function));
    let mut text = String::from("mic@1\n");
    text.extend(writer.symbols.iter().enumerate().map(|(id, symbol)| format!("S{id} {}\n", quoted(symbol))));
    text.extend(writer.types.iter().enumerate().map(|(id, ty)| match ty.rank() {
        0 => format!("T{id} {}\n", ty.dtype),
        _ => format!("T{id} [{};{}]\n", ty.dtype, joined(Port::shape_of(ty).iter().map(|dim| dim.display(&[])), ",")),
    }));
    text + &writer.code
}

struct Writer<'a> {
    module: &'a IRModule,
    symbols: IndexSet<&'a str>,
    types: IndexSet<Type>,
    /// The node id of each value of the current function.
    nodes: Vec<usize>,
    last_node: usize,
    code: String,
}

impl<'a> Writer<'a> {
    fn line(&mut self, tokens: impl IntoIterator<Item = String>) {
        for (position, token) in tokens.into_iter().enumerate() {
            self.code.extend([if position == 0 { "" } else { " " }, &token]);
        }
        self.code.push('\n');
    }

    fn symbol(&mut self, name: &'a str) -> String {
        format!("S{}", self.symbols.insert_full(name).0)
    }

    fn ty(&mut self, ty: &Type) -> String {
        format!("T{}", self.types.insert_full(ty.clone()).0)
    }

    fn node(&self, value: Value) -> String {
        format!("N{}", self.nodes[value.index()])
    }

    fn define(&mut self, value: Value) -> String {
        self.last_node += 1;
        self.nodes[value.index()] = self.last_node;
        self.node(value)
    }

    /// A port's name, its shape unless the type tells it, and the type.
    fn typed(&mut self, port: Option<&'a Port>, ty: &Type, labels: &[String]) -> Vec<String> {
        let mut tokens = Vec::from_iter(port.map(|port| self.symbol(&port.path)));
        if let Some(port) = port.filter(|port| port.shape != Port::shape_of(ty)) {
            tokens.push(format!("[{}]", joined(port.shape.iter().map(|dim| dim.display(labels)), ",")));
        }
        tokens.push(self.ty(ty));
        tokens
    }

    fn function(&mut self, function: &'a Function) {
        self.nodes = vec![0; function.types.len()];
        let signature = function.signature.as_ref();
        let mut header = vec!["F".to_string(), self.symbol(&function.name)];
        if let Some(signature) = signature {
            header.push("entry".to_string());
            header.extend(signature.dims.iter().map(|dim| self.symbol(dim)));
        }
        self.line(header);
        let labels = signature.map(|signature| signature.dim_labels()).unwrap_or_default();
        for (position, &param) in function.body.params.iter().enumerate() {
            self.input(function, param, signature.map(|signature| &signature.params[position]), &labels);
        }
        function.body.insts.iter().for_each(|inst| self.inst(function, inst));
        for (position, (&result, ty)) in function.body.results.iter().zip(&function.result_types).enumerate() {
            let typed = self.typed(signature.map(|signature| &signature.results[position]), ty, &labels);
            self.line(["O".to_string(), self.node(result)].into_iter().chain(typed));
        }
        self.code += "E\n";
    }

    fn input(&mut self, function: &'a Function, param: Value, port: Option<&'a Port>, labels: &[String]) {
        let start = [self.define(param), "input".to_string()];
        let typed = self.typed(port, function.ty(param), labels);
        self.line(start.into_iter().chain(typed));
    }

    fn region(&mut self, function: &'a Function, region: &Region) {
        self.code += "R\n";
        region.params.iter().for_each(|&param| self.input(function, param, None, &[]));
        region.insts.iter().for_each(|inst| self.inst(function, inst));
        region.results.iter().for_each(|&result| self.line(["O".to_string(), self.node(result)]));
        self.code += "E\n";
    }

    fn inst(&mut self, function: &'a Function, inst: &Inst) {
        let results: Vec<_> = inst.results.iter().map(|&result| self.define(result)).collect();
        let mut tokens = vec![if results.is_empty() { "N".to_string() } else { results.join(",") }];
        if let Op::Const { value } = &inst.op {
            tokens.push(match value.as_scalar() {
                Some(scalar) => format!("const.{} {}", scalar.dtype, scalar.exact()),
                None => format!(
                    "const.tensor [{}]",
                    joined((0..value.element_count()).map(|at| value.get(at).exact()), ",")
                ),
            });
            if *function.ty(inst.results[0]) != value.ty() {
                tokens.push(self.ty(&value.ty()));
            }
        } else {
            tokens.push(to_rfc(inst.op.name()).to_string());
            tokens.extend(inst.args.iter().map(|&arg| self.node(arg)));
            tokens.extend(self.attrs(&inst.op));
        }
        tokens.extend(inst.results.iter().map(|&result| self.ty(function.ty(result))));
        self.line(tokens);
        inst.regions.iter().for_each(|region| self.region(function, region));
    }

    fn attrs(&self, op: &Op) -> Vec<String> {
        let mut attrs = op.attrs();
        attrs.sort_by_key(|&(name, _)| to_rfc(name));
        let token = |(name, attr): &(&str, Attr)| match (to_rfc(name), attr) {
            ("", _) => attr.display(self.module, ",").to_string(),
            (name, Attr::Bool(value)) => format!("{name}={}", u8::from(*value)),
            (name, _) => format!("{name}={}", attr.display(self.module, ",")),
        };
        attrs.iter().map(token).collect()
    }
}
