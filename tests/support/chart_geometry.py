"""Measures a page's charts as the browser has laid them out."""

_ASK_EVERY_MARK = """() => {
  const centre = (spot) => {
    const box = spot.getBoundingClientRect();
    return [box.x + box.width / 2, box.y + box.height / 2];
  };
  const wrong = [];
  const spots = [...document.querySelectorAll(".bp-spot")].filter((spot) => spot.offsetParent);
  for (const spot of spots) {
    spot.scrollIntoView({ block: "center" });
    const [clientX, clientY] = centre(spot);
    const under = document.elementFromPoint(clientX, clientY);
    for (const type of ["pointerenter", "pointermove"]) {
      under.dispatchEvent(new PointerEvent(type, { clientX, clientY, bubbles: type === "pointermove" }));
    }
    const told = document.querySelector(".bp-tip strong")?.textContent;
    const isHere = (other) => Math.hypot(centre(other)[0] - clientX, centre(other)[1] - clientY) < 0.1;
    const names = [...spot.parentElement.querySelectorAll(".bp-spot")]
      .filter(isHere).map((other) => other.dataset.tip.split("\\n")[0]);
    const name = spot.dataset.tip.split("\\n")[0];
    if (!names.includes(told) || !document.querySelector(".bp-tip").textContent.includes(name)) wrong.push(name);
    dispatchEvent(new KeyboardEvent("keydown", { key: "Escape" }));
  }
  return [spots.length, wrong];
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
      const [toScreen, length] = [path.getScreenCTM(), path.getTotalLength()];
      for (let along = 0; along <= length; along += 2) ink.push(path.getPointAtLength(along).matrixTransform(toScreen));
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


def ask_every_mark(page):
    """Points at the centre of each. Returns their number, and the names of those for which another answered."""
    return page.evaluate(_ASK_EVERY_MARK)


def collisions(page):
    """A sentence for each label that touches another, a line or a mark, or that leaves its chart. The grid is
    background, and doesn't count."""
    return page.evaluate(_COLLISIONS)
