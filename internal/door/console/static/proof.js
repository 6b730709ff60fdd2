// Every port of a host gets the cookie, but only this origin has this storage.
// A sign-in is bound to the value in it, so a copy of the cookie changes nothing.
addEventListener("formdata", ({target, formData}) => {
  if (target.method === "post") {
    localStorage.proof ??= crypto.getRandomValues(new Uint32Array(4)).join("-");
    formData.set("proof", localStorage.proof);
  }
});
