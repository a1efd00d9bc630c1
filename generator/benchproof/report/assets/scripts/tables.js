// Sorts a table by the column whose heading is chosen. Markers and small print don't count.
(() => {
  const keyOf = (cell) => {
    const copy = cell.cloneNode(true);
    copy.querySelectorAll("sup, small").forEach((part) => part.remove());
    const text = copy.querySelector("data")?.value ?? copy.textContent.trim();
    return cell.style.textAlign === "right" ? parseFloat(text.replaceAll(",", "")) : text;
  };

  const sort = (table, heading) => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    table.querySelectorAll("th").forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const rows = [...table.tBodies[0].rows].map((row) => [keyOf(row.cells[heading.cellIndex]), row]);
    rows.sort(([a], [b]) => {
      if (typeof a === "string") return sign * a.localeCompare(b, "en", { numeric: true });
      return isNaN(a) - isNaN(b) || sign * (a - b) || 0; // missing values go last either way
    });
    table.tBodies[0].append(...rows.map(([, row]) => row));
  };

  for (const table of document.querySelectorAll("article table:not([class])")) {
    for (const heading of table.closest(".bp-findings, .bp-speed") ? [] : table.querySelectorAll("th")) {
      heading.tabIndex = 0;
      heading.addEventListener("click", (event) => event.target.closest("a") || sort(table, heading));
      heading.addEventListener("keydown", (event) => {
        if (event.key === "Enter" && event.target === heading) sort(table, heading);
      });
    }
  }
})();
