package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"sitebox/internal/settings"
)

const (
	keyParameter = "key"
	// cookieSeconds is a year.
	cookieSeconds = 365 * 24 * 60 * 60
)

// protect keeps a page from loading anything from elsewhere, from being framed, and from telling its address to others.
func protect(h http.Header) {
	h.Set("Content-Security-Policy",
		"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
}

// admit decides whether a visitor may look. One who comes with the link is given a cookie in its stead.
func admit(w http.ResponseWriter, r *http.Request, c Config) *refusal {
	is := func(offered string) bool {
		return c.Secret != "" && subtle.ConstantTimeCompare([]byte(offered), []byte(c.Secret)) == 1
	}
	// Cookies do not tell ports apart, so each cluster on a machine needs a name of its own.
	digest := sha256.Sum256([]byte(c.Secret))
	name := "sitebox-" + hex.EncodeToString(digest[:4])
	bearer, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	switch {
	case is(r.URL.Query().Get(keyParameter)):
		http.SetCookie(w, &http.Cookie{
			Name: name, Value: c.Secret, Path: "/", MaxAge: cookieSeconds, HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteLaxMode,
		})
	case is(bearer) || slices.ContainsFunc(r.CookiesNamed(name), func(cookie *http.Cookie) bool { return is(cookie.Value) }):
	case c.Access != settings.ToAll:
		w.Header().Set("WWW-Authenticate", "Bearer")
		return &refusal{http.StatusUnauthorized, "This page needs its link", "Run `sitebox web` on any machine of the cluster, and open the link that it prints."}
	case r.TLS == nil && !known(r.Host, c):
		return &refusal{http.StatusMisdirectedRequest, "This page does not go by that name",
			"Use the address that `sitebox web` prints, or list the name with `sudo sitebox config set web.names NAME`."}
	}
	return nil
}

// known reports whether a request's Host is this machine for sure. Any site on the web can have
// its own name resolve to our address, and a browser would then let it read an open page.
func known(host string, c Config) bool {
	host = strings.TrimSuffix((&url.URL{Host: host}).Hostname(), ".")
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	return slices.ContainsFunc(slices.Concat([]string{"localhost"}, c.OwnNames, c.Names), func(name string) bool {
		return strings.EqualFold(host, name) || strings.EqualFold(host, name+".local")
	})
}
