// On a published site: keeps the reader on the same page in another version, and says when there is a newer one.
(() => {
  const config = JSON.parse(document.getElementById("__config")?.textContent ?? "{}");
  if (!config.version) return;
  const base = new URL(`${config.base}/`, location.href);

  const samePageIn = async (root) => {
    const page = new URL(location.pathname.slice(base.pathname.length), root);
    const found = await fetch(page, { method: "HEAD" }).then((reply) => reply.ok, () => false);
    return found ? page + location.hash : root;
  };

  // The theme does this only where the site knows its own address.
  const choose = async (event) => {
    const link = event.target.closest(".md-version__link");
    if (!link || event.metaKey || event.ctrlKey) return;
    event.preventDefault();
    event.stopPropagation();
    location.href = await samePageIn(link.href);
  };
  addEventListener("click", choose, true);

  const warn = async (versions) => {
    const latest = versions.find((one) => one.aliases.includes("latest"));
    const root = latest && new URL(`../${latest.version}/`, base);
    if (!root || root.href === base.href) return;
    const banner = Object.assign(document.createElement("p"), { className: "bp-outdated" });
    const link = Object.assign(document.createElement("a"), { href: await samePageIn(root) });
    link.textContent = `Read version ${latest.title}`;
    banner.append("There is a newer version of this site. ", link);
    document.querySelector("article h1").before(banner);
  };
  fetch(new URL("../versions.json", base)).then((reply) => reply.ok && reply.json().then(warn), () => {});
})();
