package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/server/settings"
	"github.com/guardian/guardian/pkg/acs"
)

// clientFlags say which Guardian a verb talks to, and with which key.
type clientFlags struct{ url, key string }

func (c *clientFlags) bindURL(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.url, "url", "", "the Guardian's `URL` (default: ACS_GUARDIAN_URL, else where serve listens)")
}

func (c *clientFlags) bind(cmd *cobra.Command) {
	c.bindURL(cmd)
	cmd.Flags().StringVar(&c.key, "key", "", "sign with the key of this `id` from the data folder")
}

// client returns the client that every verb signs its steps with. It has no AgentID yet.
func (c *clientFlags) client(config *settings.Settings) (*acs.Client, error) {
	key, err := config.Keys().ForClient(c.key, config.Key)
	if err != nil {
		return nil, badInput(err)
	}
	endpoint, transport, err := c.endpoint(config)
	if err != nil {
		return nil, err
	}
	client := &acs.Client{URL: endpoint.String(), Transport: transport, Key: key.Wire()}
	answer := cmp.Or(keyring.Algorithm(variable("ACS_RESPONSE_ALGORITHMS")), key.AnswerAlgorithm())
	pin := keyPin{variable("ACS_GUARDIAN_KEY_ID"), variable("ACS_GUARDIAN_KEY_FINGERPRINT")}
	switch {
	case !slices.Contains(acs.Algorithms(), answer):
		return nil, usagef("ACS_RESPONSE_ALGORITHMS must be one of %s", strings.Join(acs.Algorithms(), ", "))
	case answer != acs.HMACSHA256:
		client.AnswerAlgorithm = answer
		client.GuardianKeys, err = answerKeys(config, answer, pin)
	case pin != keyPin{}:
		err = fmt.Errorf("%s a public key, but answers are under HMAC; set ACS_RESPONSE_ALGORITHMS=%s", keyPinNames, acs.MLDSA65)
	}
	return client, badInput(err)
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// A keyPin names the one public key whose answers count. Either part may be empty.
type keyPin struct{ id, fingerprint string }

const keyPinNames = "ACS_GUARDIAN_KEY_ID or ACS_GUARDIAN_KEY_FINGERPRINT pins"

func (p keyPin) excludes(k acs.PublicKey) bool {
	return p.id != "" && p.id != k.ID || p.fingerprint != "" && !strings.EqualFold(p.fingerprint, k.Fingerprint)
}

// answerKeys returns the public keys that may sign answers. Keys fetched from
// the Guardian would be as easy to forge as its answers, so they come from a file.
func answerKeys(config *settings.Settings, algorithm string, pin keyPin) (*acs.KeySet, error) {
	keys, err := guardianKeys(config, variable("ACS_GUARDIAN_KEYS"))
	if errors.Is(err, keyring.ErrNoIdentity) {
		return nil, fmt.Errorf("answers under %s need the Guardian's public keys; set ACS_GUARDIAN_KEYS to a file from `guardian keys public`", algorithm)
	} else if err != nil || pin == (keyPin{}) {
		return keys, err
	}
	keys.Keys, keys.Others = slices.DeleteFunc(keys.Keys, pin.excludes), slices.DeleteFunc(keys.Others, pin.excludes)
	if !slices.ContainsFunc(keys.All(), func(k acs.PublicKey) bool { return k.Algorithm == algorithm }) {
		return nil, fmt.Errorf("%s no %s key of the Guardian; see `guardian keys public`", keyPinNames, algorithm)
	}
	return keys, nil
}

// endpoint returns where the Guardian is, and what carries requests there.
func (c *clientFlags) endpoint(config *settings.Settings) (*url.URL, http.RoundTripper, error) {
	given := cmp.Or(c.url, variable("ACS_GUARDIAN_URL"))
	endpoint, err := url.Parse(cmp.Or(given, config.URL(config.Listen)+"/acs"))
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, nil, usagef("write --url or ACS_GUARDIAN_URL as http://HOST:PORT/acs or https://HOST:PORT/acs")
	}
	if given != "" || config.TLSCert == "" {
		return endpoint, http.DefaultTransport, nil
	}
	transport, err := trusting(config.TLSCert)
	return endpoint, transport, badInput(err)
}

// trusting returns a transport that takes the certificate in a file for good at
// any address. A server's own certificate seldom names its loopback address.
func trusting(file string) (http.RoundTripper, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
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
	return nil, fmt.Errorf("%s must hold a certificate, in PEM", file)
}

// withRemedy adds one to a failure to connect to the ACS endpoint.
func withRemedy(err error) error { return unreachable(err, "--url") }

// unreachable rewords a failure to connect. The flag is the one that says where to.
func unreachable(err error, flag string) error {
	switch failure, ok := errors.AsType[*net.OpError](err); {
	case !ok:
		return err
	case errors.Is(failure, syscall.ECONNRESET):
		return fmt.Errorf("the Guardian hung up (%w); if it serves TLS, give its https:// address with %s", failure, flag)
	default:
		return fmt.Errorf("the Guardian cannot be reached (%w); start it with `guardian serve`, or say where it is with %s", failure, flag)
	}
}
