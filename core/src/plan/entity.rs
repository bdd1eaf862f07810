#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entity {
    pub key: String,
    /// The application's own table. Without it the table is named after the key.
    pub table: Option<String>,
    /// The column or attribute that holds a record's id. It is not among `fields`.
    pub id_field: String,
    pub fields: Vec<Field>,
    /// The distinct sets of fields by which the package's mappings find existing records.
    pub lookups: Vec<Vec<usize>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub kind: FieldType,
    pub required: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FieldType {
    Text,
    /// Fits 64 bits.
    Integer,
    Decimal,
    Boolean,
    Date,
    DateTime,
    Enum(Vec<String>),
    Json,
    Array,
}

impl Entity {
    pub fn position(&self, field: &str) -> Option<usize> {
        self.fields.iter().position(|candidate| candidate.name == field)
    }
}
