// Shows one workload and one chart at a time. Without script, they stand one under another.
// The address names the tab that was chosen last, for a link. Each entry of the history keeps all the chosen tabs,
// since the address may have moved on to another section.
(() => {
  let made = 0;

  const remember = (address) => {
    const chosen = [...document.querySelectorAll("[role=tabpanel]:not(.bp-away)")].map((panel) => panel.id);
    history.replaceState({ ...history.state, chosen }, "", address);
  };
  const recall = () => {
    for (const id of history.state?.chosen ?? []) document.getElementById(id)?.dispatchEvent(new Event("bp-reveal"));
  };

  // `anchors` are what the address calls the panels.
  const tabs = (panels, names, anchors, kind, label) => {
    const list = Object.assign(document.createElement("div"), { className: `bp-tabs ${kind}`, role: "tablist" });
    list.setAttribute("aria-label", label);
    const choose = (chosen) =>
      buttons.forEach((button, index) => {
        button.setAttribute("aria-selected", index === chosen);
        button.tabIndex = index === chosen ? 0 : -1;
        panels[index].classList.toggle("bp-away", index !== chosen);
      });
    const buttons = panels.map((panel, index) => {
      const button = Object.assign(document.createElement("button"), { role: "tab", textContent: names[index] });
      [button.id, panel.role] = [`bp-tab-${++made}`, "tabpanel"];
      button.setAttribute("aria-controls", panel.id);
      panel.setAttribute("aria-labelledby", button.id);
      button.addEventListener("click", () => {
        choose(index);
        remember(`#${anchors[index]}`);
      });
      panel.addEventListener("bp-reveal", () => choose(index));
      button.addEventListener("keydown", (event) => {
        const step = { ArrowRight: 1, ArrowLeft: panels.length - 1 }[event.key];
        const next = buttons[(index + step) % panels.length];
        if (next) next.click(), next.focus();
      });
      return button;
    });
    list.append(...buttons);
    panels[0].before(list);
    choose(0);
  };

  const wrap = (elements, id) => {
    // A page can show one chart twice.
    while (document.getElementById(id)) id += "_";
    const panel = Object.assign(document.createElement("div"), { id });
    elements[0].before(panel);
    panel.append(...elements);
    return panel;
  };

  for (const charts of document.querySelectorAll(".bp-charts:not(.bp-panels)")) {
    const figures = [...charts.children];
    const names = figures.map((figure) => figure.dataset.tab);
    if (figures.length < 2) continue;
    const panels = figures.map((figure) => wrap([figure], `chart-${figure.dataset.name}`));
    tabs(panels, names, panels.map((panel) => panel.id), "bp-of-charts", "Chart");
  }

  // A workload runs from its heading to the next heading, and a group's workloads follow one another.
  const groups = [];
  for (const heading of document.querySelectorAll(".bp-workload")) {
    const parts = [heading];
    while (parts.at(-1).nextElementSibling?.matches(":not(h2, h3, h4)")) parts.push(parts.at(-1).nextElementSibling);
    const panel = wrap(parts, `panel-${heading.id}`);
    if (groups.at(-1)?.at(-1) === panel.previousElementSibling) groups.at(-1).push(panel);
    else groups.push([panel]);
  }
  for (const panels of groups.filter((group) => group.length > 1)) {
    const headings = panels.map((panel) => panel.firstChild);
    const names = headings.map((heading) => heading.firstChild.textContent);
    tabs(panels, names, headings.map((heading) => heading.id), "bp-of-workloads", "Workload");
  }

  // A link leads into a closed tab or fold as well.
  const reveal = (scrolls) => {
    const target = location.hash && document.getElementById(decodeURIComponent(location.hash.slice(1)));
    if (!target) return;
    target.dispatchEvent(new Event("bp-reveal", { bubbles: true }));
    for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
    if (scrolls) target.scrollIntoView();
  };
  // On a return, the browser goes back to where the reader was.
  const arrive = () => {
    recall();
    reveal(!history.state?.chosen);
    if (made) remember();
  };
  recall();
  addEventListener("DOMContentLoaded", arrive);
  addEventListener("hashchange", arrive);
  addEventListener("click", (event) => event.target.closest("a")?.href === location.href && reveal(true));
})();
