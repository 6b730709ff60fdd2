// Package connect turns a command's settings, flags and environment into a client of a
// running Guardian.
package connect

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/door/admin"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/internal/server/local"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/internal/text/input"
	"github.com/guardian/guardian/pkg/acs"
)

// A Target says which Guardian a command talks to, and with which key.
type Target struct {
	Settings *settings.Settings
	URL      string // An empty URL means ACS_GUARDIAN_URL, or else the Guardian of the data folder.
	KeyID    string // An empty KeyID leaves the choice to [keyring.Dir.ForClient].
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// Endpoint returns where the Guardian is, and what carries requests there.
func (t *Target) Endpoint() (*url.URL, http.RoundTripper, error) {
	config, given := t.Settings, cmp.Or(t.URL, variable("ACS_GUARDIAN_URL"))
	transport := http.DefaultTransport
	if given == "" {
		var err error
		given, transport, err = acsListener.locate(config, config.URL(config.Listen)+"/acs")
		if err != nil {
			return nil, nil, err
		}
	}
	endpoint, err := url.Parse(given)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, nil, input.Errorf("write --url or ACS_GUARDIAN_URL as http://HOST:PORT/acs or https://HOST:PORT/acs")
	}
	return endpoint, transport, nil
}

// Client returns a client that signs with the target's key. It has no AgentID yet.
func (t *Target) Client() (*acs.Client, error) {
	key, err := t.key(t.Settings.Key)
	if err != nil {
		return nil, err
	}
	endpoint, transport, err := t.Endpoint()
	if err != nil {
		return nil, err
	}
	return t.client(key, endpoint.String(), transport)
}

func (t *Target) key(fromEnv *keyring.Key) (*keyring.Key, error) {
	key, err := t.Settings.Keys().ForClient(t.KeyID, fromEnv)
	return key, input.Invalid(err)
}

func (t *Target) client(key *keyring.Key, url string, transport http.RoundTripper) (_ *acs.Client, err error) {
	client := &acs.Client{URL: url, Transport: transport, Key: key.Wire()}
	answer := cmp.Or(keyring.Algorithm(variable("ACS_RESPONSE_ALGORITHMS")), key.AnswerAlgorithm())
	pin := keyPin{variable("ACS_GUARDIAN_KEY_ID"), variable("ACS_GUARDIAN_KEY_FINGERPRINT")}
	switch {
	case !slices.Contains(acs.Algorithms(), answer):
		return nil, input.Errorf("ACS_RESPONSE_ALGORITHMS must be one of %s", strings.Join(acs.Algorithms(), ", "))
	case answer != acs.HMACSHA256:
		client.AnswerAlgorithm = answer
		client.GuardianKeys, err = t.answerKeys(answer, pin)
	case pin != keyPin{}:
		err = input.Errorf("%s pins a public key, but answers are under HMAC; set ACS_RESPONSE_ALGORITHMS=%s",
			pinVariables, acs.MLDSA65)
	}
	return client, err
}

// A keyPin names the one public key whose answers count. Either part may be empty.
type keyPin struct{ id, fingerprint string }

const pinVariables = "ACS_GUARDIAN_KEY_ID or ACS_GUARDIAN_KEY_FINGERPRINT"

func (p keyPin) excludes(k acs.PublicKey) bool {
	return p.id != "" && p.id != k.ID || p.fingerprint != "" && !strings.EqualFold(p.fingerprint, k.Fingerprint)
}

// answerKeys returns the public keys that may sign answers. Keys fetched from
// the Guardian would be as easy to forge as its answers, so they come from a file.
func (t *Target) answerKeys(algorithm string, pin keyPin) (*acs.KeySet, error) {
	keys, err := t.Settings.Keys().PublicKeys(variable("ACS_GUARDIAN_KEYS"))
	if errors.Is(err, keyring.ErrNoIdentity) {
		return nil, input.Errorf("answers under %s need the Guardian's public keys; "+
			"set ACS_GUARDIAN_KEYS to a file from `guardian keys public`", algorithm)
	}
	if err != nil || pin == (keyPin{}) {
		return keys, err
	}
	keys.Keys = slices.DeleteFunc(keys.Keys, pin.excludes)
	keys.Others = slices.DeleteFunc(keys.Others, pin.excludes)
	if !slices.ContainsFunc(keys.All(), func(k acs.PublicKey) bool { return k.Algorithm == algorithm }) {
		return nil, input.Errorf("%s pins no %s key of the Guardian; see `guardian keys public`",
			pinVariables, algorithm)
	}
	return keys, nil
}

// HookFlags returns the flags with which a hook finds this Guardian and its key,
// whatever its environment and its folder.
func (t *Target) HookFlags() ([]string, error) {
	flags := []string{"--data-dir", t.Settings.DataDir}
	if t.Settings.Config != "" {
		path, err := filepath.Abs(t.Settings.Config)
		if err != nil {
			return nil, err
		}
		flags = append(flags, "--config", path)
	}
	endpoint, _, err := t.Endpoint()
	if err != nil {
		return nil, err
	}
	if endpoint.User != nil || secret.Mask(endpoint.String()) != endpoint.String() {
		return nil, input.Errorf("the URL holds a user or a secret, which would be written to the settings; leave it out")
	}
	if !t.IsLocal() {
		flags = append(flags, "--url", endpoint.String())
	}
	if t.KeyID != "" {
		flags = append(flags, "--key", t.KeyID)
	}
	return flags, nil
}

// Ready returns an error unless the Guardian says that it can record decisions.
func (t *Target) Ready(ctx context.Context) error {
	if t.IsLocal() && t.Settings.IsSet("listen") && local.Folder(t.Settings.DataDir).Find() == nil {
		// A replica that cannot announce itself is ready all the same, and a probe tells no secret.
		unannounced := *t.Settings
		unannounced.DataDir = os.DevNull
		t = &Target{Settings: &unannounced}
	}
	endpoint, transport, err := t.Endpoint()
	if err != nil {
		return err
	}
	probe := endpoint.ResolveReference(&url.URL{Path: "/readyz"})
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, probe.String(), nil)
	if err != nil {
		return err
	}
	response, err := (&http.Client{Transport: transport, Timeout: guardian.Timeout}).Do(request)
	if err != nil {
		return Explain(err, "--url")
	}
	defer response.Body.Close()
	remedy := "check that --url names the ACS endpoint, with https:// if that serves TLS"
	switch response.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusServiceUnavailable:
		remedy = "see the Guardian's log, and check its database"
	}
	return fmt.Errorf("%s answers %s; %s", probe.Redacted(), response.Status, remedy)
}

// Admin returns a client of the admin API, with the token in GUARDIAN_TOKEN.
func Admin(config *settings.Settings) (c *admin.Client, err error) {
	c = &admin.Client{URL: config.AdminURL, Token: variable("GUARDIAN_TOKEN"), Transport: http.DefaultTransport}
	if c.Token == "" {
		return nil, input.Errorf("set GUARDIAN_TOKEN to a token from `guardian tokens add NAME --role approver`")
	}
	if c.URL == "" {
		configured := config.URL(cmp.Or(config.AdminListen, settings.New().AdminListen))
		c.URL, c.Transport, err = adminListener.locate(config, configured)
	}
	return c, err
}

// trusting returns a transport that accepts the certificate in a file at any address,
// since a server's own certificate seldom names its loopback address. With no file, it
// returns a copy of the default transport.
func trusting(file string) (*http.Transport, error) {
	if file == "" {
		return http.DefaultTransport.(*http.Transport).Clone(), nil
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, input.Invalid(err)
	}
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			continue // the file may hold the key too
		}
		trust := &tls.Config{RootCAs: x509.NewCertPool()}
		trust.RootCAs.AddCert(cert)
		if len(cert.DNSNames) > 0 {
			trust.ServerName = cert.DNSNames[0]
		} else if len(cert.IPAddresses) > 0 {
			trust.ServerName = cert.IPAddresses[0].String()
		}
		return &http.Transport{TLSClientConfig: trust}, nil
	}
	return nil, input.Errorf("%s must hold a certificate, in PEM", file)
}

// Explain adds a remedy to a failure to connect, and returns any other error as it is.
// The flag is the one that gives the address.
func Explain(err error, flag string) error {
	failure, ok := errors.AsType[*net.OpError](err)
	if !ok {
		return err
	}
	if errors.Is(failure, syscall.ECONNRESET) {
		return fmt.Errorf("the Guardian hung up (%w); if it serves TLS, give its https:// address with %s",
			failure, flag)
	}
	return fmt.Errorf("the Guardian cannot be reached (%w); start it with `guardian serve`, "+
		"or say where it is with %s", failure, flag)
}
