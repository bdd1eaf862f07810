/** The list without `item` if it has that, and otherwise with it at the end. */
export const withToggled = <T>(items: T[], item: T): T[] =>
  items.includes(item) ? items.filter((other) => other !== item) : [...items, item];
