//! Writes a table as a Parquet file.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as PhysicalType};
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use crate::columns::{Column, Table};

/// The values of one column of one row group are in memory at a time, so this bounds the memory.
const ROWS_PER_GROUP: usize = 1 << 17;

/// The definition levels by which Parquet tells whether a cell of an optional column has a value.
const NULL: i16 = 0;
const PRESENT: i16 = 1;

/// Writes a table, compressed with Snappy. Every column is optional, and a missing value is null.
pub fn write(table: &Table<'_>, out: impl Write + Send) -> io::Result<()> {
    write_table(table, out).map_err(io::Error::other)
}

fn write_table(table: &Table<'_>, out: impl Write + Send) -> Result<()> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .build();
    let mut file = SerializedFileWriter::new(out, Arc::new(schema(table)?), Arc::new(properties))?;
    for first_row in (0..table.rows).step_by(ROWS_PER_GROUP) {
        let rows = first_row..table.rows.min(first_row + ROWS_PER_GROUP);
        let mut group = file.next_row_group()?;
        for (_, column) in &table.columns {
            let Some(mut writer) = group.next_column()? else {
                break;
            };
            write_column(&mut writer, column, rows.clone())?;
            writer.close()?;
        }
        group.close()?;
    }
    file.close()?;
    Ok(())
}

fn schema(table: &Table<'_>) -> Result<Type> {
    let mut fields = Vec::new();
    for (name, column) in &table.columns {
        let (physical_type, logical_type) = match column {
            Column::Integer(_) => (PhysicalType::INT64, None),
            Column::Real(_) => (PhysicalType::DOUBLE, None),
            Column::Text(_) => (PhysicalType::BYTE_ARRAY, Some(LogicalType::String)),
        };
        let field = Type::primitive_type_builder(name, physical_type)
            .with_repetition(Repetition::OPTIONAL)
            .with_logical_type(logical_type)
            .build()?;
        fields.push(Arc::new(field));
    }
    Type::group_type_builder("gpmu").with_fields(fields).build()
}

fn write_column(
    writer: &mut SerializedColumnWriter<'_>,
    column: &Column<'_>,
    rows: Range<usize>,
) -> Result<()> {
    match column {
        Column::Integer(get) => {
            // The column is signed, so a number that is too large for it becomes null.
            let cells = rows.map(|row| i64::try_from(get(row)?).ok());
            write_cells::<Int64Type>(writer, cells)
        }
        Column::Real(get) => write_cells::<DoubleType>(writer, rows.map(get)),
        Column::Text(get) => {
            let cells = rows.map(|row| Some(ByteArray::from(&*get(row)?)));
            write_cells::<ByteArrayType>(writer, cells)
        }
    }
}

/// Writes cells in the form that Parquet takes: a level for each cell, and only the present values.
fn write_cells<T: DataType>(
    writer: &mut SerializedColumnWriter<'_>,
    cells: impl Iterator<Item = Option<T::T>>,
) -> Result<()> {
    let mut levels = Vec::new();
    let mut values = Vec::new();
    for cell in cells {
        match cell {
            Some(value) => {
                levels.push(PRESENT);
                values.push(value);
            }
            None => levels.push(NULL),
        }
    }
    writer
        .typed::<T>()
        .write_batch(&values, Some(&levels), None)?;
    Ok(())
}
