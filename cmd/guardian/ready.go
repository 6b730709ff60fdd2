package main

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/server/settings"
)

func readyCommand(config *settings.Settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ready",
		Short: "Ask a running Guardian whether it can record decisions",
		Long:  "Ask a running Guardian's /readyz. This is a health check that needs no shell and no key.",
		Args:  cobra.NoArgs,
	}
	var to clientFlags
	to.bindURL(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		endpoint, transport, err := to.endpoint(config)
		if err != nil {
			return err
		}
		probe := endpoint.ResolveReference(&url.URL{Path: "/readyz"})
		request, err := http.NewRequestWithContext(cmd.Context(), http.MethodGet, probe.String(), nil)
		if err != nil {
			return err
		}
		response, err := (&http.Client{Transport: transport, Timeout: guardian.Timeout}).Do(request)
		if err != nil {
			return withRemedy(err)
		}
		defer response.Body.Close()
		switch {
		case response.StatusCode == http.StatusServiceUnavailable:
			return fmt.Errorf("%s answers %s; see the Guardian's log, and check its database", probe.Redacted(), response.Status)
		case response.StatusCode != http.StatusOK:
			return fmt.Errorf("%s answers %s; check that --url names the ACS endpoint, with https:// if that serves TLS", probe.Redacted(), response.Status)
		case *asJSON:
			return printJSON(map[string]bool{"ok": true})
		}
		say("ready")
		return nil
	}
	return cmd
}
