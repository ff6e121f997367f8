//! A table as a Parquet file.

use std::io::Write;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use crate::columns::{Column, Table};

const GROUP_ROWS: usize = 1 << 17;

fn put<T: DataType>(
    writer: &mut SerializedColumnWriter<'_>,
    cells: impl Iterator<Item = Option<T::T>>,
) -> Result<()> {
    let mut is_there = Vec::new();
    let values: Vec<T::T> = cells
        .inspect(|cell| is_there.push(cell.is_some().into()))
        .flatten()
        .collect();
    writer
        .typed::<T>()
        .write_batch(&values, Some(&is_there), None)
        .map(drop)
}

fn write_table(table: &Table<'_>, out: impl Write + Send) -> Result<()> {
    let field = |(name, column): &(&str, Column<'_>)| {
        let (physical, logical) = match column {
            Column::Integer(_) => (Physical::INT64, None),
            Column::Real(_) => (Physical::DOUBLE, None),
            Column::Text(_) => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        };
        Type::primitive_type_builder(name, physical)
            .with_repetition(Repetition::OPTIONAL)
            .with_logical_type(logical)
            .build()
            .map(Arc::new)
    };
    let schema = Type::group_type_builder("gpmu")
        .with_fields(table.columns.iter().map(field).collect::<Result<_>>()?)
        .build()?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .build();
    let mut file = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties))?;
    for first in (0..table.rows).step_by(GROUP_ROWS) {
        let mut group = file.next_row_group()?;
        for (_, column) in &table.columns {
            let (Some(mut writer), rows) = (
                group.next_column()?,
                first..table.rows.min(first + GROUP_ROWS),
            ) else {
                break;
            };
            match column {
                Column::Integer(get) => {
                    put::<Int64Type>(&mut writer, rows.map(|row| get(row)?.try_into().ok()))
                }
                Column::Real(get) => put::<DoubleType>(&mut writer, rows.map(get)),
                Column::Text(get) => put::<ByteArrayType>(
                    &mut writer,
                    rows.map(|row| get(row).map(|text| ByteArray::from(&*text))),
                ),
            }?;
            writer.close()?;
        }
        group.close()?;
    }
    file.close().map(drop)
}

/// Writes one.
pub fn write(table: &Table<'_>, out: impl Write + Send) -> std::io::Result<()> {
    write_table(table, out).map_err(std::io::Error::other)
}
