//! A PTX kernel as C for high-level synthesis, after FCUDA. Each instruction's C comes from its behaviour in the spec.

mod block;
mod burst;
mod flow;
mod memory;
mod phases;
mod statement;

use memory::{Kind, Memory};
use sassure_program::{Decoded, Kernel, Module};

use crate::text::{Namer, c_string, comment, emit, filled};

pub struct Options {
    pub cores: u32,
    pub most_threads: u32,
    pub dynamic_shared: u32,
    /// By parameter, whether it is a pointer. If this is not given, the code must show it.
    pub pointers: Option<Vec<bool>>,
}

pub struct Design {
    /// Names and contents.
    pub files: Vec<(&'static str, String)>,
    pub ports: Vec<Port>,
    pub function: String,
    pub cores: u32,
    pub phases: usize,
    pub bursts: usize,
    pub warnings: Vec<String>,
}

/// An argument of the top function, after the launch's dimensions.
pub struct Port {
    pub name: String,
    pub origin: Origin,
    /// Its type, or its elements'.
    kind: String,
    /// For an array: whether it lies in external memory, and how many elements it has if that is known.
    array: Option<(bool, Option<u64>)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// The bytes of this parameter.
    Value(usize),
    /// What this parameter points to.
    Buffer(usize),
    /// What lies at this address of global memory.
    Variable(u64),
    Bank(u32),
}

/// Why the instruction at this index cannot be synthesized.
struct Refusal(usize, String);

pub fn design(code: &Decoded, module: &Module, options: &Options) -> Result<Design, String> {
    let kernel = &module.kernels[0];
    build(code, module, kernel, options).map_err(|Refusal(index, what)| {
        let line = kernel.lines.iter().rfind(|line| line.offset <= index as u64);
        let place = line.map(|line| format!("{}:{}: ", line.file, line.line)).unwrap_or_default();
        code.unreadable(index).map_or_else(
            || format!("{place}`{}` cannot be synthesized: {what}", code.text(index)),
            str::to_owned,
        )
    })
}

fn build(code: &Decoded, module: &Module, kernel: &Kernel, options: &Options) -> Result<Design, Refusal> {
    let steps = flow::steps(code, module)?;
    let (memory, phases) =
        (Memory::new(code.codec.isa(), &steps, module, options)?, phases::Phases::new(&steps)?);
    let (mut cores, mut warnings) = (options.cores, Vec::new());
    if let Some(index) = memory.global_atomic.filter(|_| cores > 1) {
        warnings.push(format!(
            "the design has one core, since `{}` would not be atomic among several",
            code.text(index)
        ));
        cores = 1;
    }
    let (ports, body) = (ports(kernel, &memory), block::write(code, &steps, &phases, &memory)?);
    let function = format!("{}_top", Namer::new("").fresh(&kernel.name, 'k'));
    let listed = |text: &dyn Fn(&Port) -> String| {
        String::from_iter(ports.iter().map(|port| format!(", {}", text(port))))
    };
    let (mut interfaces, mut loads) = (String::new(), String::new());
    for port in &ports {
        if let Some((true, length)) = port.array {
            let depth = length.map(|length| format!(" depth={length}")).unwrap_or_default();
            emit!(
                interfaces,
                "#pragma HLS INTERFACE m_axi port={0} offset=slave bundle={0}_bus{depth}",
                port.name
            );
        }
        emit!(interfaces, "#pragma HLS INTERFACE s_axilite port={}", port.name);
        emit!(
            loads,
            "  {{ {}, {}, NULL, 0 }},",
            c_string(&port.name),
            port.array.map_or(format!("sizeof({})", port.kind), |_| "0".to_owned())
        );
    }
    let declared = |port: &Port| match port.array {
        Some((true, _)) => format!("{} *{}", port.kind, port.name),
        Some((false, length)) => format!("{} {}[{}]", port.kind, port.name, length.unwrap_or(1)),
        None => format!("{} {}", port.kind, port.name),
    };
    let passed = ports.iter().enumerate().map(|(nth, port)| {
        format!(", {}({} *)ports[{nth}].bytes", if port.array.is_none() { "*" } else { "" }, port.kind)
    });
    let holes = [
        ("KERNEL", &*comment(&kernel.name)),
        ("VERSION", crate::VERSION),
        ("FUNCTION", &function),
        ("CORES", &cores.to_string()),
        ("MOST_THREADS", &options.most_threads.to_string()),
        ("PARAMETERS", &listed(&declared)),
        ("ARGUMENTS", &listed(&|port| port.name.clone())),
        ("INTERFACES", &interfaces),
        ("HELPERS", &body.helpers),
        ("BLOCK", &body.text),
        ("PORTS", &loads),
        ("PASSED", &String::from_iter(passed)),
    ];
    let templates = [
        ("kernel.h", include_str!("kernel.h.in")),
        ("kernel.c", include_str!("kernel.c.in")),
        ("testbench.c", include_str!("testbench.c.in")),
    ];
    let files = templates.map(|(name, template)| (name, filled(template, &holes))).into();
    Ok(Design { files, ports, function, cores, phases: phases.all.len(), bursts: body.bursts, warnings })
}

fn ports(kernel: &Kernel, memory: &Memory) -> Vec<Port> {
    let of_region = |region: &memory::Region| {
        let Kind::Port(origin) = region.kind else { return None };
        let kind = format!("{}{}", if region.is_written { "" } else { "const " }, region.element_type());
        let length = region.size.map(|size| size.div_ceil(region.element.into()).max(1));
        Some(Port {
            name: region.name.clone(),
            origin,
            kind,
            array: Some((!matches!(origin, Origin::Value(_)), length)),
        })
    };
    let (mut arrays, mut ports) = (Vec::from_iter(memory.used().filter_map(of_region)), Vec::new());
    for (nth, extent) in kernel.parameters.iter().enumerate() {
        let own =
            arrays.iter().position(|port| [Origin::Value(nth), Origin::Buffer(nth)].contains(&port.origin));
        let scalar = || Port {
            name: memory::parameter_name(nth),
            origin: Origin::Value(nth),
            kind: format!("uint{}_t", 8 * extent.size),
            array: None,
        };
        ports.push(own.map_or_else(scalar, |place| arrays.remove(place)));
    }
    ports.into_iter().chain(arrays).collect()
}
