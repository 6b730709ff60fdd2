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

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/keyring"
	"github.com/guardian/guardian/internal/settings"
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
	answer := cmp.Or(keyring.Algorithm(strings.TrimSpace(os.Getenv("ACS_RESPONSE_ALGORITHMS"))), key.AnswerAlgorithm())
	if !slices.Contains(acs.Algorithms(), answer) {
		return nil, usagef("ACS_RESPONSE_ALGORITHMS must be one of %s", strings.Join(acs.Algorithms(), ", "))
	} else if answer == acs.HMACSHA256 {
		return client, nil
	}
	// Keys fetched from the Guardian would be as easy to forge as its answers.
	client.AnswerAlgorithm = answer
	if client.GuardianKeys, err = guardianKeys(config, os.Getenv("ACS_GUARDIAN_KEYS")); errors.Is(err, keyring.ErrNoIdentity) {
		return nil, usagef("answers under %s need the Guardian's public keys; set ACS_GUARDIAN_KEYS to a file from `guardian keys public`", answer)
	}
	return client, badInput(err)
}

// endpoint returns where the Guardian is, and what carries requests there.
func (c *clientFlags) endpoint(config *settings.Settings) (*url.URL, http.RoundTripper, error) {
	given := cmp.Or(c.url, strings.TrimSpace(os.Getenv("ACS_GUARDIAN_URL")))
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

// withRemedy adds one to a failure to connect.
func withRemedy(err error) error {
	if _, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("%w\nstart the Guardian with `guardian serve`, or say where it is with --url", err)
	}
	return err
}

func sendCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "send (--tool NAME [--arg KEY=VALUE]... | --file FILE)",
		Short: "Send one signed step to a running Guardian",
		Long:  "Send one signed step to a running Guardian. It exits with 0 if the step may go ahead.\n\n" + stepHelp,
		Args:  cobra.NoArgs,
	}
	var step stepFlags
	var to clientFlags
	step.bind(cmd)
	to.bind(cmd)
	sessionID := cmd.Flags().String("session", "", "continue the session of this `id` (default: a new one)")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		message, err := step.message()
		if err != nil {
			return err
		}
		client, err := to.client(config)
		if err != nil {
			return err
		}
		client.Metadata = map[string]any{"agent_id": message.Metadata["agent_id"]}
		var offer acs.ClientHello
		if _, version := acs.SplitMCP(message.Method); version != "" {
			offer.WrappedProtocols = []acs.WrappedProtocol{{Protocol: "MCP", Version: version}}
		}
		if !acs.HookOf(message.Method).Under(nil) {
			offer.Profiles = []string{acs.ProfileCore, acs.ProfileInspect, acs.ProfileInspectDynamic}
		}
		session, err := client.Open(cmd.Context(), *sessionID, offer)
		if err != nil {
			return withRemedy(err)
		}
		result, err := session.Send(cmd.Context(), message)
		if err != nil {
			return err
		}
		if *asJSON {
			return cmp.Or(printJSON(result), exitFor(result.Decision))
		}
		printResult(result)
		note("session %s", session.ID)
		return exitFor(result.Decision)
	}
	return cmd
}
