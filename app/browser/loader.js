// Streamlit's entry point. It is sent inline, so it finds the other modules by the page's address.

export default function (component) {
  const loading = import(new URL("api/browser/mount.js", document.baseURI));
  // When new data overtakes a call, Streamlit cleans that call up, perhaps after the new one mounted.
  component.parentElement.latestCall = component;
  const ifLatest = (step) =>
    loading.then((module) => component.parentElement.latestCall === component && module[step](component));
  ifLatest("mount");
  return () => ifLatest("unmount");
}
