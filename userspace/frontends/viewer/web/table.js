/** Shows the server's tables. Their cells come formatted, as the command line prints them. */

import { div, heading, make, note } from "./dom.js";
import { changesFor, link, linkTo } from "./links.js";
import { navigate } from "./state.js";
import { withTooltip } from "./tooltip.js";

/** @import { State } from "./fields.js" */
/** @import { Column, Destination, Table } from "./routes.js" */

/**
 * @typedef {object} TableOptions
 * @property {number} [chosen] The index of the row to highlight.
 * @property {string[]} [cited] The names of the metrics whose rows are to be marked.
 * @property {(to: Destination) => Partial<State>} [follow] Replaces `changesFor` in the links.
 * @property {Sorting} [sorting] Makes the column labels sort the table.
 */

/**
 * @typedef {object} Sorting
 * @property {string} order The id of the column, with `:up` if the least value comes first.
 * @property {(order: string) => Partial<State>} changes Returns the changes that set an order.
 */

const ASCENDING = ":up";

/**
 * Returns the fields that tell the server an order.
 * @param {string} order
 */
export function sortQuery(order) {
  const ascending = order.endsWith(ASCENDING);
  return { sort: order.replace(ASCENDING, ""), ascending };
}

/**
 * Makes a section with a table's title, rows and notes. A table with neither gives nothing.
 * @param {Table} table
 * @param {TableOptions} [options]
 */
export function tableSection(table, options = {}) {
  if (table.rows.length === 0 && table.notes.length === 0) {
    return null;
  }
  const section = make(
    "section",
    {},
    heading(table.title),
    table.rows.length > 0 && div("scroll", tableElement(table, options)),
    ...tableNotes(table),
  );
  section.dataset.table = table.id;
  return section;
}

/**
 * Makes a paragraph of each of a table's notes.
 * @param {Table} table
 */
export function tableNotes(table) {
  return table.notes.map((text) => note(text));
}

/**
 * Makes a table's labels and rows.
 * @param {Table} table
 * @param {TableOptions} [options]
 */
export function tableElement(table, options = {}) {
  if (table.sideways) {
    return make("table", {}, make("tbody", {}, ...sidewaysRows(table)));
  }
  const labels = table.columns.map((column) => label(column, options.sorting));
  const largestChange = Math.max(1, ...(table.bars ?? []).map(Math.abs));
  const rows = table.rows.map((_, index) => {
    const row = bodyRow(table, index, options);
    if (table.bars) {
      const share = Math.abs(table.bars[index]) / largestChange;
      row.append(make("td", {}, bar(share)));
    }
    return row;
  });
  return make(
    "table",
    {},
    make("thead", {}, make("tr", {}, ...labels)),
    make("tbody", {}, ...rows),
  );
}

/**
 * Makes the label of a column. If the table can be sorted, a first click puts the largest number or
 * the first name at the top, and a second turns that round.
 * @param {Column} column
 * @param {Sorting} [sorting]
 */
function label({ id, label: text, number, help, bars }, sorting) {
  const className = number && !bars ? "number" : "";
  const cell = make("th", { className, title: help.replaceAll("`", "") }, text);
  if (!sorting) {
    return cell;
  }
  const { sort, ascending } = sortQuery(sorting.order);
  const willAscend = sort === id ? !ascending : !number;
  const next = willAscend ? id + ASCENDING : id;
  cell.replaceChildren(link(() => sorting.changes(next), text));
  if (sort === id) {
    cell.ariaSort = ascending ? "ascending" : "descending";
  }
  return cell;
}

/**
 * Makes one row. If it leads somewhere, a click anywhere on it does so, and its name is the link.
 * @param {Table} table
 * @param {number} index
 * @param {TableOptions} options
 */
function bodyRow(table, index, { chosen, cited = [], follow = changesFor }) {
  const destination = table.links[index];
  const nameColumn = linkedColumn(table);
  const row = make("tr", { className: table.trends[index] ?? "" });
  for (const [position, column] of table.columns.entries()) {
    const text = table.rows[index][position];
    const isName = destination && position === nameColumn;
    const content = isName ? link(() => follow(destination), text) : undefined;
    row.append(bodyCell(column, index, text, content));
  }
  if (destination) {
    row.classList.add("link");
    row.onclick = () => navigate(follow(destination));
  }
  withTooltip(row, table.remarks[index] ?? "");
  row.classList.toggle("chosen", index === chosen);
  row.classList.toggle("cited", cited.includes(table.metrics[index] ?? ""));
  return row;
}

/**
 * Returns the index of the column that says what a row is: that of its instruction, or the first.
 * @param {Table} table
 */
function linkedColumn({ columns, lines }) {
  const ofInstruction = lines ? columns.findIndex(({ code }) => code) : 0;
  return Math.max(0, ofInstruction);
}

/**
 * Makes one cell. A name that was cut short has its whole text as a tooltip.
 * @param {Column} column
 * @param {number} index The index of the row.
 * @param {string} text
 * @param {HTMLElement} [ownLink] The link of the row, if it is in this cell.
 */
function bodyCell(column, index, text, ownLink) {
  const kernel = column.links?.[index];
  const content = ownLink ?? (kernel ? linkTo(kernel, text) : text);
  const cell = make("td", {}, content);
  cell.classList.toggle("number", column.number);
  cell.classList.toggle("mono", column.code);
  if (column.bars) {
    cell.append(bar(column.bars[index]));
  }
  const whole = column.whole_texts?.[index];
  return whole && whole !== text ? withTooltip(cell, whole) : cell;
}

/**
 * Makes a row of each column, for a table that has many columns and few rows.
 * @param {Table} table
 */
function sidewaysRows({ columns, rows }) {
  return columns.map((column, position) => {
    const cells = rows.map((texts, index) => {
      const cell = bodyCell(column, index, texts[position]);
      cell.classList.add("number");
      return cell;
    });
    const name = make("th", { title: column.help }, column.label);
    return make("tr", {}, name, ...cells);
  });
}

/**
 * Makes a small bar.
 * @param {number} share How full the bar is, from 0 to 1.
 */
export function bar(share) {
  const filled = make("i", { css: { width: `${100 * share}%` } });
  return make("span", { className: "gauge" }, filled);
}
