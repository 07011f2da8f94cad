// The upload form: files dropped anywhere on the page, the size limit, and the progress of sending.
const picker = () => document.querySelector(".drop input");

document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  picker().files = event.dataTransfer.files;
  picker().dispatchEvent(new Event("change", { bubbles: true }));
});

document.addEventListener("change", ({ target }) => {
  if (target !== picker()) return;
  const megabytes = [...target.files].reduce((sum, file) => sum + file.size, 0) / 2 ** 20;
  const advice = `That is more than ${target.dataset.limit} MB. Use the command “memoryconsole import”, which has no limit.`;
  const tooMany = target.files.length > 100 ? "Choose up to 100 files, or give the folder to “memoryconsole import”." : "";
  target.setCustomValidity(megabytes > target.dataset.limit ? advice : tooMany);
});

document.addEventListener("htmx:xhr:progress", ({ detail }) => {
  if (detail.total) document.querySelector("#upload progress").value = detail.loaded / detail.total;
});
