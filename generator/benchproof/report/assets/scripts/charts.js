// Lets a chart be asked: its marks, its legend, the speed per user, and saving it.
(() => {
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

  // The link to the runs shows what the site's builder makes of a page's name.
  const runs = document.querySelector(".bp-runs")?.getAttribute("href") ?? "#";
  const address = (to) => {
    const [page, anchor] = to.split(".md");
    return runs.startsWith("#") ? anchor : runs.replace(/runs(?=\/$|\.html$)/, page) + anchor;
  };

  // Marks that are this close, in pixels, look like one, so they answer together.
  const SAME_PLACE = 2.5;
  const centre = (spot) => {
    const box = spot.getBoundingClientRect();
    return [box.x + box.width / 2, box.y + box.height / 2];
  };
  const marksNear = (plot, [x, y], reach) =>
    [...plot.querySelectorAll(".bp-spot[data-series]:not(.bp-off)")]
      .map((spot) => [spot, centre(spot)])
      .map(([spot, [across, down]]) => [spot, Math.hypot(across - x, down - y)])
      .filter(([, distance]) => distance <= reach)
      .sort(([, a], [, b]) => a - b)
      .map(([spot]) => spot);
  // The browser picks whichever spot was drawn last. Rows and tiles don't overlap, so for them that is right.
  const pointedAt = (plot, event) =>
    marksNear(plot, [event.clientX, event.clientY], 16)[0] ?? event.target.closest(".bp-spot");

  const tip = make("div", { className: "bp-tip", hidden: true });
  let asked = null;
  let wasAsked = false;
  const hide = () => {
    asked?.classList.remove("bp-asked");
    [tip.hidden, asked] = [true, null];
  };
  const show = (spot) => {
    if (spot === asked) return;
    hide();
    if (!spot) return;
    const [first, ...rest] = spot.dataset.tip.split("\n");
    tip.replaceChildren(make("strong", { textContent: first }), ...rest.map((textContent) => make("div", { textContent })));
    if (spot.href) {
      const textContent = spot.dataset.to.includes("runs.md#") ? "Its run" : "Its rounds";
      tip.append(make("a", { href: spot.href, textContent, tabIndex: -1 }));
    }
    for (const other of marksNear(spot.parentElement, centre(spot), SAME_PLACE).filter((near) => near !== spot)) {
      const [name, figure] = other.dataset.tip.split("\n");
      tip.append(make("div", { className: "bp-also", textContent: `Also here: ${name}. ${figure}` }));
    }
    spot.parentElement.append(tip);
    spot.classList.add("bp-asked");
    [tip.hidden, asked] = [false, spot];
    const left = spot.offsetLeft + (spot.offsetWidth - tip.offsetWidth) / 2;
    tip.style.left = `${Math.max(0, Math.min(left, spot.parentElement.offsetWidth - tip.offsetWidth))}px`;
    const fitsBelow = spot.getBoundingClientRect().bottom + tip.offsetHeight < innerHeight;
    tip.style.top = `${fitsBelow ? spot.offsetTop + spot.offsetHeight : spot.offsetTop - tip.offsetHeight}px`;
  };

  for (const spot of document.querySelectorAll(".bp-spot")) {
    spot.dataset.tip = spot.title;
    spot.setAttribute("aria-label", spot.title);
    spot.removeAttribute("title");
    Object.assign(spot, spot.dataset.to ? { href: address(spot.dataset.to) } : { role: "img", tabIndex: 0 });
    spot.addEventListener("focus", () => spot.matches(":focus-visible") && show(spot));
    spot.addEventListener("blur", (event) => spot !== asked || tip.contains(event.relatedTarget) || hide());
  }
  for (const plot of document.querySelectorAll(".bp-plot:has(.bp-spot)")) {
    plot.addEventListener("pointermove", (event) => event.pointerType === "touch" || show(pointedAt(plot, event)));
    plot.addEventListener("pointerleave", (event) => event.pointerType === "touch" || hide());
    // A first tap asks, and a second follows the link. A browser moves a tap's click towards a link, so the mark is
    // chosen where the finger came down.
    let pressed = null;
    plot.addEventListener("pointerdown", (event) => {
      pressed = pointedAt(plot, event);
      wasAsked = pressed === asked;
    });
    plot.addEventListener("click", (event) => {
      if (!event.detail || tip.contains(event.target) || (wasAsked && event.target === pressed)) return;
      event.preventDefault();
      if (wasAsked) pressed?.click();
      else show(pressed);
    });
  }
  addEventListener("keydown", (event) => event.key === "Escape" && hide());
  addEventListener("pointerdown", (event) => asked?.parentElement.contains(event.target) || hide());

  for (const figure of document.querySelectorAll(".bp-charts .bp-chart")) {
    figure.querySelectorAll(".bp-key").forEach((key, index) => {
      const button = make("button", { className: key.className, title: "Hide or show this series" });
      button.append(...key.childNodes);
      button.setAttribute("aria-pressed", true);
      button.addEventListener("click", () => {
        const shown = button.getAttribute("aria-pressed") === "false";
        button.setAttribute("aria-pressed", shown);
        figure.querySelectorAll(`[data-series="${index}"]`).forEach((part) => part.classList.toggle("bp-off", !shown));
      });
      key.replaceWith(button);
    });
  }

  for (const speed of document.querySelectorAll(".bp-speed")) {
    const stops = JSON.parse(speed.dataset.stops);
    const rule = make("div", { className: "bp-rule" });
    const slider = make("input", { type: "range", min: 0, max: stops.length - 1, value: speed.dataset.first });
    const update = () => {
      const [value, note, place, rows] = stops[slider.value];
      speed.querySelector("output").textContent = value;
      speed.querySelector("p > span").textContent = note;
      slider.setAttribute("aria-valuetext", `${value} tokens a second${note}`);
      rule.hidden = place === null;
      rule.style.left = `${place}%`;
      [...speed.querySelector("tbody").rows].forEach((row, index) =>
        rows[index].forEach((words, column) => (row.cells[column].textContent = words)),
      );
    };
    const label = make("label", { textContent: "Speed per user (dashed line)" });
    label.append(slider);
    speed.prepend(label);
    speed.closest("figure").querySelector(".bp-plot").append(rule);
    slider.addEventListener("input", update);
    update();
  }

  const savePng = async (link) => {
    const image = make("img", { src: link.href });
    await image.decode();
    const canvas = make("canvas", { width: 2 * image.naturalWidth, height: 2 * image.naturalHeight });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    make("a", { href: canvas.toDataURL("image/png"), download: link.download.replace(/svg$/, "png") }).click();
  };

  for (const line of document.querySelectorAll(".bp-charts + .bp-save")) {
    const figures = line.previousElementSibling.querySelectorAll(".bp-chart");
    line.querySelectorAll("a").forEach((link, index) => {
      Object.assign(link, { textContent: "SVG", download: `${figures[index].dataset.file}.svg` });
      const save = make("span", { className: "bp-saving" });
      save.append(link);
      // A browser won't let a page that was opened as a file read another file's pixels.
      if (link.protocol !== "file:") save.append(make("button", { textContent: "PNG", onclick: () => savePng(link) }));
      figures[index].querySelector("figcaption").prepend(save);
    });
    line.remove();
  }
})();
