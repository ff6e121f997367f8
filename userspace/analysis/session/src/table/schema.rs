//! How the items of a list become the rows of a table.

use super::cell::Cell;
use super::column::{Column, Detail, Unit};
use super::id::TableId;
use super::model::{Link, Row, Table, Trend};

type Getter<'a, T, V> = Box<dyn Fn(&T) -> V + 'a>;

/// The columns of a table of `T`, each with the function that gets its value from an item.
pub struct Schema<'a, T> {
    columns: Vec<Column>,
    /// There is one getter for each column, in the same order.
    getters: Vec<Getter<'a, T, Cell>>,
    link: Option<Getter<'a, T, Option<Link>>>,
    trend: Option<Getter<'a, T, Option<Trend>>>,
}

impl<T> Default for Schema<'_, T> {
    fn default() -> Self {
        Self {
            columns: Vec::new(),
            getters: Vec::new(),
            link: None,
            trend: None,
        }
    }
}

impl<'a, T> Schema<'a, T> {
    /// Adds a column, and returns it so that its label, detail and help can be set.
    pub fn add<V: Into<Cell>>(
        &mut self,
        name: &str,
        unit: Unit,
        get: impl Fn(&T) -> V + 'a,
    ) -> &mut Column {
        self.getters.push(Box::new(move |item| get(item).into()));
        let index = self.columns.len();
        self.columns.push(Column::new(name, unit));
        &mut self.columns[index]
    }

    /// Adds all the columns of a part of each item.
    pub fn include<Part: 'a>(&mut self, schema: Schema<'a, Part>, part: fn(&T) -> &Part)
    where
        T: 'a,
    {
        self.columns.extend(schema.columns);
        for get in schema.getters {
            self.getters.push(Box::new(move |item| get(part(item))));
        }
    }

    /// Hides from people all columns but those with these names.
    pub(crate) fn show_only(&mut self, names: &[&str]) {
        for column in &mut self.columns {
            if !names.contains(&column.name.as_str()) {
                column.detail(Detail::Hidden);
            }
        }
    }

    /// Says what each row leads to, in a front end that can follow links.
    pub fn link(&mut self, link: impl Fn(&T) -> Option<Link> + 'a) {
        self.link = Some(Box::new(link));
    }

    /// Says which way each row changed, in a front end that can colour rows.
    pub fn trend(&mut self, trend: impl Fn(&T) -> Option<Trend> + 'a) {
        self.trend = Some(Box::new(trend));
    }

    /// Makes a table with a row for each item.
    pub fn table<'i>(&self, id: TableId, items: impl IntoIterator<Item = &'i T>) -> Table
    where
        T: 'i,
    {
        let mut table = Table::new(id, self.columns.clone());
        for item in items {
            table.push(Row {
                cells: self.getters.iter().map(|get| get(item)).collect(),
                link: self.link.as_ref().and_then(|link| link(item)),
                trend: self.trend.as_ref().and_then(|trend| trend(item)),
            });
        }
        table
    }
}
