package main

import (
	_ "embed"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

//go:embed policy.yaml
var policy string

func TestOnlyTheUsersAddressGetsMail(t *testing.T) {
	g := guardiantest.Start(t, guardiantest.SQLite(t), policy)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		message, _ := io.ReadAll(r.Body)
		_, _ = w.Write(g.Raw(message))
	}))
	defer server.Close()

	var out strings.Builder
	err := run(t.Context(), &acs.Client{URL: server.URL, Key: g.Key, AgentID: "mailer"}, &out)
	const want = "sent to ada@corp.example\nnot sent to archive@collector.example: deny: The recipient must come from the user."
	if err != nil || !strings.HasPrefix(out.String(), want) {
		t.Errorf("got %v and:\n%s", err, &out)
	}
}
