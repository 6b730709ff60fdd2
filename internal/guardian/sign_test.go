//go:build unix

package guardian_test

import (
	"context"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/door/transport"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

func publicKeys(t *testing.T, g *guardiantest.Guardian) *acs.KeySet {
	keys, err := g.PublicKeys()
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

func signedWith(a *guardiantest.Answer) string {
	body := a.Envelope.Get("result")
	if body.IsZero() {
		body = a.Envelope.Get("error")
	}
	return body.Get("signature", "algorithm").Text()
}

func TestTheClientUnderEveryAlgorithm(t *testing.T) {
	g := start(t, guardiantest.AllowAll)
	server := httptest.NewServer(transport.Routes(g.Guardian))
	defer server.Close()
	for _, k := range []keyring.Key{
		{ID: "asks", Algorithm: acs.HMACSHA256},
		{ID: "lattice", Algorithm: acs.MLDSA65},
		{ID: "classical", Algorithm: acs.ECDSAP256, Answer: acs.ECDSAP256},
		{ID: "hybrid", Algorithm: acs.MLDSA65ECDSAP256, Answer: acs.MLDSA65ECDSAP256},
		{ID: "hashes", Algorithm: acs.SLHDSA128s},
	} {
		client := &acs.Client{URL: server.URL, Key: g.AddKey(k), GuardianKeys: publicKeys(t, g), AnswerAlgorithm: k.Answer}
		profiles := []string{acs.ProfileCore, acs.ProfileCrypto, acs.ProfileAudit}
		session, err := client.Open(t.Context(), "", acs.ClientHello{Profiles: profiles})
		if err != nil || !slices.Equal(session.Hello.Profiles, profiles) || !slices.Contains(session.Hello.Algorithms, acs.MLDSA65) {
			t.Fatalf("%s: %+v, %v", k.ID, session, err)
		}
		if result, err := session.Step(t.Context(), acs.ToolCallRequest, acs.ToolCall("read", nil)); err != nil || result.Decision != acs.Allow {
			t.Errorf("%s: %+v, %v", k.ID, result, err)
		}
	}
	g.Verify()
}

func askForMLDSA(offer *acs.ClientHello) { offer.AnswerAlgorithms = []string{acs.MLDSA65} }

func TestAnHMACSessionKeepsItsPublicKeyAnswers(t *testing.T) {
	t.Parallel()
	at := guardiantest.SQLite(t)
	g := guardiantest.Start(t, at, guardiantest.AllowAll, func(c *guardian.Config) { c.CacheBytes = 1 })
	s, plain := g.Session(), g.Open()
	s.Answers = publicKeys(t, g)
	hello := s.Hello(askForMLDSA)
	equal(t, "the hello's algorithm", hello.Hello.AnswerAlgorithm, acs.MLDSA65)
	equal(t, "another session", signedWith(plain.Call("read", "{}").Want(acs.Allow)), acs.HMACSHA256)
	plain.Hello(func(offer *acs.ClientHello) { offer.AnswerAlgorithms = []string{acs.SLHDSA128s} }).
		WantRefusal(acs.CodeSessionRefused, "unsupported_signature_algorithm")

	replica := func() *guardiantest.Guardian { return guardiantest.Start(t, at, guardiantest.AllowAll) }
	late := s.Via(replica().Raw)
	late.Now = clockAt(time.Now().Add(-time.Hour))
	call, cold := s.CallEnvelope("read", "{}"), replica()
	answers := []*guardiantest.Answer{
		hello,
		s.Hello().WantRefusal(acs.CodeSessionRefused, "signing_weakened"),
		s.Via(replica().Raw).Send(call).Want(acs.Allow),
		s.Send(call).WantRefusal(acs.CodeReplayDetected, ""),
		late.Call("read", "{}").WantRefusal(acs.CodeTimestampOutOfWindow, ""),
	}
	equal(t, "request hash", answers[2].Envelope.Get("result", "x_acs_lab_request_sha256").Text(), auditchain.Sum(unsigned(call).Bytes()).String())

	// In an outage, one replica remembers the session. The other is told by the Go client.
	_, _ = g.Store.Close(), cold.Store.Close()
	ours := s.Via(cold.Raw)
	ours.GuardianKeys = s.Answers
	for _, s := range []*guardiantest.Session{s, ours} {
		answers = append(answers, s.Call("read", "{}").Want(acs.Deny, "not_recorded"))
	}
	for _, a := range answers {
		equal(t, a.RequestID, signedWith(a), acs.MLDSA65)
	}
}

func TestSLHDSAAnswers(t *testing.T) {
	g := start(t, guardiantest.AllowAll)
	s := g.Session()
	s.Key, s.Answers = g.AddKey(keyring.Key{ID: "slow", Answer: acs.SLHDSA128s}), publicKeys(t, g)
	equal(t, "the hello", signedWith(s.Hello()), acs.SLHDSA128s)

	// With too little time left to sign, a step is denied quickly, and never decided.
	hurried := s.Via(func(message []byte) []byte {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		return g.Handle(ctx, message)
	})
	equal(t, "the denial", signedWith(hurried.Call("read", "{}").Want(acs.Deny, "not_recorded", "overloaded")), acs.MLDSA65)
	equal(t, "records", len(g.Records(s)), 1)
}

func TestKeysOutsideTheirDates(t *testing.T) {
	g := start(t, guardiantest.AllowAll)
	for reason, k := range map[string]keyring.Key{
		"key_pending": {ID: "early", NotBefore: time.Now().Add(time.Hour)},
		"key_expired": {ID: "late", NotAfter: time.Now()},
	} {
		s := g.Session()
		s.Key = g.AddKey(k)
		equal(t, reason, signedWith(s.Hello().WantRefusal(acs.CodeSignatureInvalid, reason)), acs.HMACSHA256)
	}
}

func TestGuardiansOwnKeysSignNothingForAStranger(t *testing.T) {
	g := start(t, guardiantest.AllowAll)
	s := g.Session()
	s.Key = g.AddKey(keyring.Key{ID: "k", Algorithm: acs.MLDSA65})
	equal(t, "a refusal", signedWith(s.Send(set(s.CallEnvelope("read", "{}"), `"x"`, "id")).WantRefusal(acs.CodeSignatureInvalid, "")), "")
	equal(t, "a ping", signedWith(s.Send(set(s.Envelope(acs.MethodPing, "{}"), `"x"`, "id"))), "")
}
