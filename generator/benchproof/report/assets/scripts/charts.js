// Lets a chart be asked: its marks, its legend, the speed per user, and saving it.
(() => {
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

  // The link to the runs shows what the site's builder makes of a page's name.
  const runs = document.querySelector(".bp-runs")?.getAttribute("href") ?? "#";
  const address = (to) => {
    const [page, anchor] = to.split(".md");
    return runs.startsWith("#") ? anchor : runs.replace(/runs(?=\/$|\.html$)/, page) + anchor;
  };

  const tip = make("div", { className: "bp-tip", hidden: true });
  let asked = null;
  let wasAsked = false;
  const hide = () => ([tip.hidden, asked] = [true, null]);
  const show = (spot) => {
    const [first, ...rest] = spot.dataset.tip.split("\n");
    tip.replaceChildren(make("strong", { textContent: first }), ...rest.map((textContent) => make("div", { textContent })));
    if (spot.href) tip.append(make("a", { href: spot.href, textContent: "Its rounds", tabIndex: -1 }));
    spot.parentElement.append(tip);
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
    spot.addEventListener("focus", () => show(spot));
    spot.addEventListener("pointerenter", (event) => event.pointerType === "touch" || show(spot));
    spot.addEventListener("pointerleave", (event) => event.pointerType === "touch" || hide());
    spot.addEventListener("blur", (event) => tip.contains(event.relatedTarget) || hide());
    // A first tap asks, and a second follows the link.
    spot.addEventListener("pointerdown", () => (wasAsked = asked === spot));
    spot.addEventListener("click", (event) => {
      if (event.detail && !wasAsked) event.preventDefault(), show(spot);
    });
  }
  addEventListener("keydown", (event) => event.key === "Escape" && hide());
  addEventListener("pointerdown", (event) => event.target.closest(".bp-spot, .bp-tip") || hide());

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
      const [value, place, rows] = stops[slider.value];
      speed.querySelector("output").textContent = value;
      slider.setAttribute("aria-valuetext", `${value} tokens a second`);
      rule.style.left = `${place}%`;
      [...speed.querySelector("tbody").rows].forEach((row, index) =>
        rows[index].forEach((words, column) => (row.cells[column].textContent = words)),
      );
    };
    const label = make("label", { textContent: "Speed per user" });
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
      Object.assign(link, { textContent: "SVG", download: link.download || link.pathname.split("/").pop() });
      const save = make("span", { className: "bp-saving" });
      save.append(link);
      // A browser won't let a page that was opened as a file read another file's pixels.
      if (link.protocol !== "file:") save.append(make("button", { textContent: "PNG", onclick: () => savePng(link) }));
      figures[index].querySelector("figcaption").prepend(save);
    });
    line.remove();
  }
})();
