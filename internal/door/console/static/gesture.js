// One gesture answers one thing. The second click of a double click, or a key that
// is held down, can reach a page that its first part has loaded.
const acts = target => target.matches("form[method=post] button");

addEventListener("click", event => {
  if (event.detail > 1 && acts(event.target)) event.preventDefault();
});

addEventListener("keydown", event => {
  if (event.repeat && event.key === "Enter" && acts(event.target)) event.preventDefault();
});
