// All that this component knows of Streamlit's own markup, which is no public interface.

const APP = "[data-testid=stApp]";
const DIALOG = "[data-testid=stDialog]";

/**
 * Calls `onChange(connected)` now and whenever the page loses or regains its server, and closes the
 * dialog that Streamlit would lay over the user's work meanwhile. Returns a function that stops it.
 */
export function watchConnection(onChange) {
  const app = document.querySelector(APP);
  let connected;
  const check = () => {
    const now = app.dataset.testConnectionState === "CONNECTED";
    if (now !== connected) onChange((connected = now));
    if (!now) document.querySelector(`${DIALOG} button[aria-label=Close]`)?.click();
  };
  const observer = new MutationObserver(check);
  observer.observe(app, { attributeFilter: ["data-test-connection-state"] });
  observer.observe(document.body, { childList: true, subtree: true });
  check();
  return () => observer.disconnect();
}
