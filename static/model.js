// A test's result, also one that is still on its way, is true only of the values that were tested.
document.getElementById("endpoint").addEventListener("input", () => {
  htmx.trigger("#test", "htmx:abort");
  document.getElementById("result").replaceChildren();
});
