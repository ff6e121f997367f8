//! What a renderer knows about a column.

/// What the values of a column are. The unit alone decides how a value is shown to people.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// A word or a short phrase, which is always shown whole.
    Text,
    /// The name of a kernel or a function. It is shown without its parameters and namespaces, and
    /// may be shortened further to fit.
    Kernel,
    /// Any other name, such as that of a scope, which may be shortened to fit.
    Name,
    /// A path of source, or several places in source with ` -> ` between them. Only the first is
    /// shown, without its folders.
    Source,
    /// An instruction or a line of source, which may be cut to fit.
    Code,
    /// Prose, which may be folded onto several lines.
    Sentence,
    /// Yes or no.
    Flag,
    /// A number that names something, such as a pid. It has no thousands separators.
    Identifier,
    /// An address or an offset, which is shown in hexadecimal.
    Address,
    /// A count, or a quantity whose unit the label gives.
    Number,
    /// A size in bytes.
    Bytes,
    /// Shader clock cycles. Fractions of large numbers are not shown.
    Cycles,
    /// A length of time in nanoseconds, which is shown in the unit that suits it.
    Nanoseconds,
    /// A share in percent.
    Percent,
}

impl Unit {
    /// Returns whether the values are numbers, and so are aligned on the right.
    pub fn is_numeric(self) -> bool {
        match self {
            Unit::Text
            | Unit::Kernel
            | Unit::Name
            | Unit::Source
            | Unit::Code
            | Unit::Sentence
            | Unit::Flag => false,
            Unit::Identifier
            | Unit::Address
            | Unit::Number
            | Unit::Bytes
            | Unit::Cycles
            | Unit::Nanoseconds
            | Unit::Percent => true,
        }
    }
}

/// When people are shown a column. JSON, CSV and MCP always have every column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// The column is shown even if no row has a value, because the lack is the answer.
    Essential,
    /// The column is shown if any row has a value.
    #[default]
    Normal,
    /// The column is shown if any row has a value and there is room for it.
    Extra,
    /// The column is only for programs.
    Hidden,
}

/// The value at which the bars of a column are full.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bar {
    /// The largest value of the column.
    UpToLargest,
    /// This value, such as 100 for a share of a peak.
    UpTo(f64),
}

/// A column of a table.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// The key in JSON and the heading in CSV. Released names never change.
    pub name: String,
    /// The heading for people.
    pub label: String,
    /// What the values are.
    pub unit: Unit,
    /// When people are shown the column.
    pub detail: Detail,
    /// The bar that is drawn beside each value, if any.
    pub bar: Option<Bar>,
    /// What the column means, for the manual's reference and for tips.
    pub help: &'static str,
}

impl Column {
    /// Makes a column whose label is its name with blanks for the underscores.
    pub fn new(name: &str, unit: Unit) -> Self {
        Self {
            name: name.to_owned(),
            label: name.replace('_', " "),
            unit,
            detail: Detail::Normal,
            bar: None,
            help: "",
        }
    }

    /// Sets the heading for people.
    pub fn label(&mut self, label: &str) -> &mut Self {
        self.label = label.to_owned();
        self
    }

    /// Sets when people are shown the column.
    pub fn detail(&mut self, detail: Detail) -> &mut Self {
        self.detail = detail;
        self
    }

    /// Asks for a bar beside each value.
    pub fn with_bar(&mut self) -> &mut Self {
        self.bar = Some(Bar::UpToLargest);
        self
    }

    /// Asks for a bar beside each value, which is full at `limit`.
    pub fn with_bar_up_to(&mut self, limit: f64) -> &mut Self {
        self.bar = Some(Bar::UpTo(limit));
        self
    }

    /// Says what the column means.
    pub fn help(&mut self, help: &'static str) -> &mut Self {
        self.help = help;
        self
    }
}
