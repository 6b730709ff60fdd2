package connect

import (
	"context"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/server/local"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/pkg/acs"
)

// IsLocal reports whether no URL was given, so that the data folder says where the Guardian is.
func (t *Target) IsLocal() bool { return t.URL == "" && variable("ACS_GUARDIAN_URL") == "" }

// A listener is one of a Guardian's two.
type listener struct {
	setting string
	url     func(*local.Guardian) string
}

var (
	acsListener   = listener{"listen", func(g *local.Guardian) string { return g.URL }}
	adminListener = listener{"admin-listen", func(g *local.Guardian) string { return g.AdminURL }}
)

// locate returns the URL of the listener and a transport to it. The configured URL, which
// follows from the settings, counts only if the data folder does not know better.
func (l listener) locate(config *settings.Settings, configured string) (string, http.RoundTripper, error) {
	folder := local.Folder(config.DataDir)
	g := folder.Find()
	if g == nil && folder.HasSettings() {
		return l.connectTo(folder, configured, config.TLSCert) // It reaches nothing until one runs.
	}
	// Replicas may share a folder, and only one of them is announced there.
	anyPort := strings.HasSuffix(strings.TrimSuffix(configured, "/acs"), ":0")
	if g == nil || l.url(g) == "" || !g.Automatic && config.IsSet(l.setting) && !anyPort && l.url(g) != configured {
		transport, err := trusting(config.TLSCert)
		return configured, transport, err
	}
	return l.connectTo(folder, l.url(g), g.TLSCert)
}

// connectTo returns url, and a transport that connects only to the folder's running Guardian.
func (l listener) connectTo(folder local.Folder, url, cert string) (string, http.RoundTripper, error) {
	transport, err := trusting(cert)
	if err != nil {
		return "", nil, err
	}
	transport.Proxy = nil
	transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return folder.Dial(ctx, l.url)
	}
	return url, transport, nil
}

// HookClient is [Target.Client] for a hook. With no URL, it starts the local Guardian if none
// runs, and reaches no other.
func (t *Target) HookClient(ctx context.Context) (*acs.Client, error) {
	if !t.IsLocal() {
		return t.Client()
	}
	folder := local.Folder(t.Settings.DataDir)
	g, err := folder.Start(ctx)
	if err != nil {
		return nil, err
	}
	url, transport, err := acsListener.connectTo(folder, g.URL, g.TLSCert)
	if err != nil {
		return nil, err
	}
	key, err := t.key(t.knownKey(g))
	if err != nil {
		return nil, err
	}
	return t.client(key, url, restarting{folder, transport})
}

// knownKey returns the key in the environment, unless the local Guardian does not have it.
// Such a key is meant for another Guardian, such as one that the project is tested with.
func (t *Target) knownKey(g *local.Guardian) *keyring.Key {
	key := t.Settings.Key
	if key != nil && key.ID != g.KeyID && t.Settings.Keys().Find(key.ID, nil) == nil {
		return nil
	}
	return key
}

// restarting is a transport that sends a request again if the local Guardian went away
// without answering it. Guardian refuses the copy of a request that it has recorded.
type restarting struct {
	folder    local.Folder
	transport http.RoundTripper
}

func (r restarting) RoundTrip(request *http.Request) (*http.Response, error) {
	const maxRestarts = 2
	const dyingTime = 20 * time.Millisecond // A killed process may lose its port before its locks.
	for restarts := 0; ; restarts++ {
		response, failure := r.transport.RoundTrip(request)
		if failure == nil || restarts == maxRestarts || request.Context().Err() != nil {
			return response, failure
		}
		time.Sleep(dyingTime)
		_, err := r.folder.Start(request.Context())
		if err != nil {
			return nil, failure
		}
		request = request.Clone(request.Context())
		request.Body, err = request.GetBody()
		if err != nil {
			return nil, err
		}
	}
}
