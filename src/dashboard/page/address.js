// What is chosen lives in the address, so a view can be shared.

export const choices = () => new URLSearchParams(location.hash.slice(1));

/**
 * @param {string} name
 * @param {string} value Empty for the default.
 */
export function addressWith(name, value) {
  const changed = choices();
  if (value) changed.set(name, value);
  else changed.delete(name);
  return `#${changed}`;
}

/**
 * @param {string} name
 * @param {string} value
 */
export function choose(name, value) {
  location.replace(addressWith(name, value));
}
