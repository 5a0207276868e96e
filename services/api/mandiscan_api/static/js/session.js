// Where the key is kept: for this tab alone, unless the user asks this computer to remember it.

const NAME = "mandiscan.key.v1";

export const savedKey = () => sessionStorage.getItem(NAME) ?? localStorage.getItem(NAME);

export function saveKey(key, { remember = false } = {}) {
  forgetKey();
  (remember ? localStorage : sessionStorage).setItem(NAME, key);
}

export function forgetKey() {
  sessionStorage.removeItem(NAME);
  localStorage.removeItem(NAME);
}

/** A person's session is kept and sent as a key is. */
export const isSession = (key) => key?.startsWith("mss_");
