// What the page needs of the browser itself. It reads only data attributes that Python escaped.
if (!window.camse) {
  window.camse = true;
  const settings = () => (document.querySelector(".settings") || {}).dataset || {};
  const field = (name) => document.querySelector(`[class*="st-key-${name}-"] :is(input, textarea)`);
  let activeAt = Date.now();

  // Ctrl+Enter. Leaving the field first sends its text.
  document.addEventListener("keydown", (event) => {
    activeAt = Date.now();
    const button = document.querySelector(".st-key-diagnose button");
    if (button && event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.isComposing) {
      event.preventDefault();
      event.stopPropagation();
      const focused = document.activeElement;
      focused.blur();
      setTimeout(() => { button.click(); focused.focus(); }, 30);
    }
  }, true);

  document.addEventListener("click", async (event) => {
    activeAt = Date.now();
    const button = event.target.closest("[data-copy], [data-print]");
    if (button && "print" in button.dataset) {
      window.print();
    } else if (button) {
      await navigator.clipboard.writeText(button.dataset.copy);
      button.classList.add("copied");
      setTimeout(() => button.classList.remove("copied"), 1500);
    }
  });

  // The server hears of an edit only when the field is left; the result is stale from the first key.
  document.addEventListener("input", () => {
    const mark = document.querySelector(".staleness");
    if (mark) {
      const differs = ([name, text]) => field(name).value !== text.replace(/\r\n?/g, "\n");
      mark.classList.toggle("edited", Object.entries(JSON.parse(mark.dataset.note)).some(differs));
    }
  });

  window.addEventListener("beforeprint", () => {
    const summary = document.querySelector("#root .summary");
    if (summary && !document.querySelector(".edited")) document.body.append(summary.cloneNode(true));
  });
  window.addEventListener("afterprint", () => {
    document.querySelectorAll("body > .summary").forEach((copy) => copy.remove());
  });

  // The server ends an idle login. This clears the screen even if the server cannot be reached.
  setInterval(() => {
    const minutes = Number(settings().idle);
    if (minutes && Date.now() - activeAt > (minutes + 1) * 60000) location.reload();
  }, 10000);

  // Streamlit's own few words have no setting for their language.
  new MutationObserver(() => {
    const { language, phrases } = settings();
    document.documentElement.lang = language || "zh-CN";
    const table = new Map(Object.entries(JSON.parse(phrases || "{}")));
    const places = '[data-testid^="stFileUploader"], [role="listbox"], [role="dialog"], a[href^="#"]';
    for (const place of table.size ? document.querySelectorAll(places) : []) {
      const walker = document.createTreeWalker(place, NodeFilter.SHOW_TEXT);
      while (walker.nextNode()) {
        const node = walker.currentNode;
        const ours = node.parentElement.closest('[data-testid="stHtml"]');
        if (!ours && table.has(node.nodeValue)) node.nodeValue = table.get(node.nodeValue);
      }
    }
  }).observe(document.body, { childList: true, subtree: true });
}
