// What each role of key may do. The service enforces it; the page only hides what would be refused.

export const ROLES = { submit: "Own uploads", read: "Read only", staff: "Staff", admin: "Administrator" };

const MAY = {
  submit: ["submit", "staff", "admin"],
  readAll: ["read", "staff", "admin"],
  review: ["staff", "admin"],
  saveUnits: ["staff", "admin"],
  delete: ["admin"],
  screen: ["admin"],
  administer: ["admin"],
};

/** `me` is null for a visitor who came by a link. */
export const may = (me, action) => MAY[action].includes(me?.role);
