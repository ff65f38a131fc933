/** Imports one of the packages of this folder. */
export const loadPeer = (name) => import(name);
