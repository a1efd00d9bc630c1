// Shows one workload and one chart at a time. Without script, they stand one under another.
(() => {
  let made = 0;

  const tabs = (panels, names, kind, label) => {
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
      [button.id, panel.id, panel.role] = [`bp-tab-${++made}`, `bp-panel-${made}`, "tabpanel"];
      button.setAttribute("aria-controls", panel.id);
      panel.setAttribute("aria-labelledby", button.id);
      button.addEventListener("click", () => choose(index));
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

  const wrap = (elements) => {
    const panel = document.createElement("div");
    elements[0].before(panel);
    panel.append(...elements);
    return panel;
  };

  for (const charts of document.querySelectorAll(".bp-charts:not(.bp-panels)")) {
    const figures = [...charts.children];
    const names = figures.map((figure) => figure.dataset.tab);
    if (figures.length > 1) tabs(figures.map((figure) => wrap([figure])), names, "bp-of-charts", "Chart");
  }

  // A workload runs from its heading to the next heading, and a group's workloads follow one another.
  const groups = [];
  for (const heading of document.querySelectorAll(".bp-workload")) {
    const parts = [heading];
    while (parts.at(-1).nextElementSibling?.matches(":not(h2, h3, h4)")) parts.push(parts.at(-1).nextElementSibling);
    const panel = wrap(parts);
    if (groups.at(-1)?.at(-1) === panel.previousElementSibling) groups.at(-1).push(panel);
    else groups.push([panel]);
  }
  for (const panels of groups.filter((group) => group.length > 1)) {
    tabs(panels, panels.map((panel) => panel.firstChild.firstChild.textContent), "bp-of-workloads", "Workload");
  }

  // A link leads into a closed tab or fold as well.
  const reveal = (hash) => {
    const target = hash && document.getElementById(decodeURIComponent(hash.slice(1)));
    if (!target) return;
    target.dispatchEvent(new Event("bp-reveal", { bubbles: true }));
    for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
    target.scrollIntoView();
  };
  addEventListener("hashchange", () => reveal(location.hash));
  addEventListener("click", (event) => event.target.closest("a")?.href === location.href && reveal(location.hash));
  addEventListener("DOMContentLoaded", () => reveal(location.hash));
})();
