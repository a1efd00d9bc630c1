"""Measures a page's charts as the browser has laid them out."""

_ASK_CROWDED_MARKS = """() => {
  const centre = (spot) => {
    const box = spot.getBoundingClientRect();
    return { x: box.x + box.width / 2, y: box.y + box.height / 2, spot, name: spot.dataset.tip.split("\\n")[0] };
  };
  const within = (reach, a, b) => Math.hypot(a.x - b.x, a.y - b.y) < reach;
  const wrong = [];
  let count = 0;
  for (const plot of document.querySelectorAll(".bp-lines")) {
    plot.scrollIntoView({ block: "center" });
    const marks = [...plot.querySelectorAll(".bp-spot")].map(centre);
    const crowded = marks.filter((mark) => marks.some((other) => other !== mark && within(16, mark, other)));
    const under = crowded.map(({ x, y }) => document.elementFromPoint(x, y));
    crowded.forEach((mark, index) => {
      under[index].dispatchEvent(new PointerEvent("pointermove", { clientX: mark.x, clientY: mark.y, bubbles: true }));
      const tip = plot.querySelector(".bp-tip");
      const here = marks.filter((other) => within(0.1, mark, other)).map(({ name }) => name);
      if (!here.includes(tip?.firstChild.textContent) || !tip.textContent.includes(mark.name)) wrong.push(mark.name);
    });
    count += crowded.length;
  }
  return [count, wrong];
}"""

_COLLISIONS = """() => {
  const found = [];
  const contains = (box, x, y) => box.left < x && x < box.right && box.top < y && y < box.bottom;
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  for (const svg of document.querySelectorAll(".bp-plot svg")) {
    const whole = svg.getBoundingClientRect();
    if (!whole.width) continue;
    // A line of text is taller than its letters.
    const labels = [...svg.querySelectorAll("text")].map((text) => {
      const { left, right, top, bottom, height } = text.getBoundingClientRect();
      return { words: text.textContent, left, right, top: top + 0.2 * height, bottom: bottom - 0.15 * height };
    });
    const ink = [];
    for (const path of svg.querySelectorAll(":not(defs) > path")) {
      if (path.style.fill !== "none" || path.style.stroke.includes("grid")) continue;
      const toScreen = path.getScreenCTM();
      const corners = [...path.getAttribute("d").matchAll(/[ML] ?(-?[\\d.]+) ?(-?[\\d.]+)/g)].map(([, x, y]) =>
        new DOMPoint(x, y).matrixTransform(toScreen),
      );
      corners.slice(1).forEach((end, index) => {
        const { x, y } = corners[index];
        const step = 1 / Math.hypot(end.x - x, end.y - y);
        for (let at = 0; at <= 1; at += step) ink.push({ x: x + (end.x - x) * at, y: y + (end.y - y) * at });
      });
    }
    const marks = [...svg.querySelectorAll("use")].map((mark) => mark.getBoundingClientRect());
    const title = svg.closest("figure").querySelector("figcaption strong").textContent;
    labels.forEach((label, index) => {
      const say = (what) => found.push(`${title}: "${label.words}" ${what}`);
      const other = labels.slice(0, index).find((earlier) => meet(label, earlier));
      if (other) say(`overlaps "${other.words}"`);
      else if (ink.some(({ x, y }) => contains(label, x, y))) say("overlaps a line");
      else if (marks.some((mark) => meet(label, mark))) say("overlaps a mark");
      else if (label.left < whole.left - 4 || label.right > whole.right + 8) say("leaves the chart");
    });
  }
  return found;
}"""


def show_every_chart(page):
    page.evaluate("document.querySelectorAll('.bp-away').forEach(panel => panel.classList.remove('bp-away'))")


def ask_crowded_marks(page):
    """Points at the centre of each mark that has another near it. Returns their number, and the names of those for
    which another answered."""
    return page.evaluate(_ASK_CROWDED_MARKS)


def collisions(page):
    """A sentence for each label that touches another, a line or a mark, or that leaves its chart. The grid is
    background, and doesn't count."""
    return page.evaluate(_COLLISIONS)
