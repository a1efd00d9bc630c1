// Gives a screen reader and a keyboard what the theme leaves out.
addEventListener("load", () => {
  document.querySelector(".md-search[role=dialog]")?.setAttribute("aria-label", "Search");
  for (const scroller of document.querySelectorAll(".md-typeset__scrollwrap")) {
    if (!scroller.querySelector("[tabindex], a")) scroller.tabIndex = 0;
  }
});
