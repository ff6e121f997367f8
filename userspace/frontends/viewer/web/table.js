/** Shows the server's tables. Their cells come formatted, as the command line prints them. */

import { div, heading, make } from "./dom.js";
import { cssColour } from "./palette.js";

/** @import { Column, Table } from "./routes.js" */

/**
 * @typedef {object} TableOptions
 * @property {(row: number) => void} [onChoose] Makes the rows links, and is called on a click.
 * @property {number} [chosen] The index of the row to highlight.
 */

/** The width of the bar of the largest change, in pixels. */
const LONGEST_BAR = 120;

/**
 * Makes a section with a table's title, rows and notes. A table without rows gives nothing.
 * @param {Table} table
 * @param {TableOptions} [options]
 */
export function tableSection(table, options = {}) {
  if (table.rows.length === 0) {
    return null;
  }
  const rows = table.sideways
    ? sidewaysRows(table)
    : [headerRow(table), ...bodyRows(table, options)];
  return make(
    "section",
    {},
    heading(table.title),
    div("scroll", make("table", {}, ...rows)),
    ...table.notes.map((note) => div("faint", note)),
  );
}

/**
 * Makes a section whose rows lead to the instructions that they are about, if they are about any.
 * @param {Table} table
 * @param {(line: number) => void} showLine
 */
export function linkedTableSection(table, showLine) {
  const { lines } = table;
  if (lines === null) {
    return tableSection(table);
  }
  return tableSection(table, { onChoose: (row) => showLine(lines[row] ?? 0) });
}

/**
 * Makes the row of column labels.
 * @param {Table} table
 */
function headerRow({ columns }) {
  const cells = columns.map((column) =>
    make("th", { className: column.number ? "number" : "" }, column.label),
  );
  return make("tr", {}, ...cells);
}

/**
 * Makes the rows below the labels.
 * @param {Table} table
 * @param {TableOptions} options
 */
function bodyRows({ columns, rows, lines, bars }, { onChoose, chosen }) {
  const largestChange = Math.max(1, ...(bars ?? []).map(Math.abs));
  return rows.map((texts, index) => {
    const cells = texts.map((text, column) =>
      make("td", { className: cellClass(columns[column]) }, text),
    );
    const row = make("tr", {}, ...cells);
    if (bars) {
      row.append(changeBar(bars[index] / largestChange));
    }
    const leadsNowhere = lines?.[index] === null;
    if (onChoose && !leadsNowhere) {
      row.className = index === chosen ? "link chosen" : "link";
      row.onclick = () => onChoose(index);
    }
    return row;
  });
}

/**
 * Makes a row of each column, for a table that has many columns and few rows.
 * @param {Table} table
 */
function sidewaysRows({ columns, rows }) {
  return columns.map(({ label }, column) => {
    const cells = rows.map((texts) =>
      make("td", { className: "number" }, texts[column]),
    );
    return make("tr", {}, make("th", {}, label), ...cells);
  });
}

/**
 * Returns the class of a column's cells.
 * @param {Column} column
 */
function cellClass(column) {
  if (column.number) {
    return "number";
  }
  return column.code ? "mono" : "";
}

/**
 * Makes a cell with a bar, whose colour tells a rise from a fall.
 * @param {number} share The change as a share of the largest, from -1 to 1.
 */
function changeBar(share) {
  const css = {
    width: `${LONGEST_BAR * Math.abs(share)}px`,
    background: cssColour(share > 0 ? "vermilion" : "blue"),
  };
  return make("td", {}, make("i", { className: "change", css }));
}
