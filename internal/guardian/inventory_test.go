//go:build unix

package guardian_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/decide"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/report/agbom"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

func withProfiles(profiles ...string) func(*acs.ClientHello) {
	return func(h *acs.ClientHello) { h.Profiles = append(h.Profiles, profiles...) }
}

var inspected = withProfiles(acs.ProfileInspect, acs.ProfileInspectDynamic)

func bomModel(id, name string) string {
	return fmt.Sprintf(`{"id": %q, "type": "model", "name": %q, "version": "1", "provider": "lab",
		"endpoint": "https://Models.example./v1", "model_fields": {"context_window": 8}}`, id, name)
}

func bomPeer(id string) string {
	return fmt.Sprintf(`{"id": %q, "type": "a2a_peer", "endpoint": "urn:peer", "a2a_peer_fields": {"protocol_version": "1"}}`, id)
}

func bom(components ...string) string {
	return `{"agbom_version": "0.1.0", "agent": {"agent_id": "agent"}, "components": [` + strings.Join(components, ",") + `]}`
}

func bomSnapshot(components ...string) string { return `{"agbom": ` + bom(components...) + `}` }
func bomAdd(components ...string) string {
	return `{"diff": {"added": [` + strings.Join(components, ",") + `]}}`
}

func bomSwap(before, after string) string {
	return `{"diff": {"changed": [{"id": "m", "type": "model", "before": ` + before + `, "after": ` + after + `}]}}`
}

func canonical(t *testing.T, g *guardiantest.Guardian, s *guardiantest.Session) acs.Value {
	t.Helper()
	declared, err := decide.ReadUnencrypted(t.Context(), g.Store, s.ID)
	if err != nil {
		t.Fatal(err)
	}
	document, err := declared.Inventory.Canonical()
	if err != nil {
		t.Fatal(err)
	}
	return document
}

func TestAgBOMNeedsItsProfile(t *testing.T) {
	g := start(t, guardiantest.AllowAll)
	for profile, want := range map[string]string{
		acs.ProfileCore: "[]", acs.ProfileInspect: "[agbom/snapshot]", acs.ProfileInspectDynamic: "[agbom/snapshot agbom/changed]",
	} {
		s := g.Session()
		hello := s.Hello(withProfiles(profile), func(h *acs.ClientHello) { h.Methods = []string{"agbom/snapshot", "agbom/changed"} }).Hello
		equal(t, "methods under "+profile, fmt.Sprint(hello.Methods), want)
		equal(t, "formats", fmt.Sprint(hello.AgBOMFormats), "[canonical cyclonedx-1.6]")
		for method, payload := range map[string]string{"agbom/snapshot": bomSnapshot(), "agbom/changed": `{"full_snapshot": ` + bom() + `}`} {
			if a := s.Method(method, payload); strings.Contains(want, method) {
				equal(t, "chain_hash", a.Want(acs.Allow).ChainHash, g.Receipt(a).ChainHash.String())
			} else {
				a.WantRefusal(acs.CodeCapabilityNotNegotiated, "profile_not_negotiated")
			}
		}
	}
	g.Verify()
}

func TestAgBOMHash(t *testing.T) {
	g := start(t, guardiantest.AllowAll)
	s, document := g.Session().Open(inspected), guardiantest.JSON(bom(bomPeer("z"), bomPeer("a")))
	document = document.With("agbom_hash", acs.Quote(fmt.Sprintf("%x", sha256.Sum256(document.Bytes()))))
	s.Step(acs.AgBOMSnapshot, map[string]any{"agbom": document}).Want(acs.Allow)
	altered := set(document, `"other"`, "agent", "name")
	s.Step(acs.AgBOMSnapshot, map[string]any{"agbom": altered}).Want(acs.Deny, "agbom_hash_mismatch")
	s.Step(acs.AgBOMChanged, map[string]any{"full_snapshot": altered}).Want(acs.Deny, "agbom_hash_mismatch")
	equal(t, "the inventory", canonical(t, g, s), document)
}

func TestAgBOMStepsThatDoNotFit(t *testing.T) {
	g := start(t, guardiantest.AllowAll)
	s, m := g.Session().Open(inspected), bomModel("m", "small")
	s.Step(acs.AgBOMChanged, bomAdd(m)).Want(acs.Deny, "agbom_snapshot_required")
	s.Step(acs.AgBOMSnapshot, bomSnapshot(m)).Want(acs.Allow)
	before := canonical(t, g, s)

	crowd := make([]string, agbom.MaxComponents)
	for i := range crowd {
		crowd[i] = bomPeer(fmt.Sprint(i))
	}
	for payload, code := range map[string]string{
		`{"full_snapshot": ` + bom(m, m) + `}`:                  "agbom_duplicate_id",
		bomAdd(bomPeer("p"), bomPeer("p")):                      "agbom_duplicate_id",
		bomAdd(bomPeer("m")):                                    "agbom_diff_mismatch",
		`{"diff": {"removed": [{"id": "x", "type": "model"}]}}`: "agbom_diff_mismatch",
		`{"diff": {"removed": [{"id": "m", "type": "tool"}]}}`:  "agbom_diff_mismatch",
		bomSwap(m, bomModel("x", "small")):                      "agbom_diff_mismatch",
		bomSwap(m, bomPeer("m")):                                "agbom_diff_mismatch",
		bomAdd(crowd...):                                        "agbom_too_large",
		bomAdd(bomPeer(strings.Repeat("x", agbom.MaxBytes))):    "agbom_too_large",
	} {
		s.Step(acs.AgBOMChanged, payload).Want(acs.Deny, code)
	}
	equal(t, "the inventory", canonical(t, g, s), before)

	for payload, want := range map[string]string{
		bomAdd(m):                          "",
		bomSwap(m, m):                      "",
		bomSwap(bomModel("m", "other"), m): "agbom_stale",
		`{"full_snapshot": ` + strings.Replace(bom(m), `: "agent"`, `: "other"`, 1) + `}`: "agbom_agent_mismatch",
	} {
		got := ""
		for _, finding := range g.Receipt(s.Step(acs.AgBOMChanged, payload).Want(acs.Allow)).Findings {
			got += finding.Code
		}
		equal(t, "findings", got, want)
	}
}

func TestRulesReadTheInventory(t *testing.T) {
	policy := rules(`
  - {id: banned, hooks: [agbomSnapshot, agbomChanged], decision: deny, when: "session.inventory.components.exists(c, c.name == 'banned')"}
  - id: swap
    hooks: [agbomSnapshot, agbomChanged]
    decision: deny
    when: "!session.inventory.first && (session.inventory.added + session.inventory.changed).exists(c, c.type == 'model')"
  - {id: keep, hooks: [agbomChanged], decision: deny, when: "session.inventory.removed.exists(c, c.host == 'models.example')"}
  - {id: undeclared, decision: deny, when: "!session.inventory.declared"}
  - {id: peers, decision: deny, when: "session.inventory.components.exists(c, c.type == 'a2a_peer')"}`)
	storetest.Each(t, func(t *testing.T, at store.Location) {
		g, replica := guardiantest.Start(t, at, policy), guardiantest.Start(t, at, policy)
		s, small, large := g.Session().Open(inspected), bomModel("m", "small"), bomModel("m", "large")
		s.Step(acs.AgBOMSnapshot, bomSnapshot(bomModel("m", "banned"))).Want(acs.Deny, "banned")
		s.Call("read", "{}").Want(acs.Deny, "undeclared")
		s.Step(acs.AgBOMSnapshot, bomSnapshot(small)).Want(acs.Allow)
		s.Via(replica.Raw).Call("read", "{}").Want(acs.Allow)

		// However the swap is told, even as no change at all.
		s.Step(acs.AgBOMSnapshot, bomSnapshot(large)).Want(acs.Deny, "swap")
		for _, payload := range []string{bomSwap(small, large), bomSwap(large, large), bomAdd(bomModel("n", "large")), `{"full_snapshot": ` + bom(large) + `}`} {
			s.Step(acs.AgBOMChanged, payload).Want(acs.Deny, "swap")
		}
		s.Step(acs.AgBOMChanged, `{"full_snapshot": `+bom()+`}`).Want(acs.Deny, "keep")

		s.Via(replica.Raw).Step(acs.AgBOMChanged, bomAdd(bomPeer("p"), bomPeer("q"))).Want(acs.Allow)
		s.Step(acs.AgBOMChanged, `{"diff": {"removed": [{"id": "p", "type": "a2a_peer"}]}}`).Want(acs.Allow)
		s.Call("read", "{}").Want(acs.Deny, "peers")
		equal(t, "components", canonical(t, g, s).Get("components"), guardiantest.JSON(bom(small, bomPeer("q"))).Get("components"))
		g.Verify()
	})
}

func TestComponentsOfADeterministicProducerAreLabelled(t *testing.T) {
	g := start(t, guardiantest.AllowAll)
	s := g.Session().Open(inspected, func(h *acs.ClientHello) { h.ProvenanceProducer = "deterministic" })
	bare := bomModel("m", "small")
	labelled := set(guardiantest.JSON(bare), `{"provenance_id": "p1", "origin": "system"}`, "registration_provenance").String()
	s.Step(acs.AgBOMSnapshot, bomSnapshot(labelled, bomPeer("p"))).WantRefusal(acs.CodeInvalidParams, "provenance_missing")
	s.Step(acs.AgBOMSnapshot, bomSnapshot(labelled)).Want(acs.Allow)
	for _, payload := range []string{bomAdd(bomPeer("p")), bomSwap(labelled, bare), `{"full_snapshot": ` + bom(bare) + `}`} {
		s.Step(acs.AgBOMChanged, payload).WantRefusal(acs.CodeInvalidParams, "provenance_missing")
	}
}

func TestInventoryHoldsNoSecret(t *testing.T) {
	g := start(t, rules(`
  - {id: changed, hooks: [agbomChanged], decision: deny, when: "size(session.inventory.changed) > 0"}`),
		func(c *guardian.Config) { c.Retain = redact.RetainNone })
	m := set(guardiantest.JSON(bomModel("m", "small")), `{"api_key": "FAKE-1"}`, "model_fields", "args")
	m = set(m, `"https://ada:FAKE-2x9@models.example/v1"`, "endpoint")
	s := g.Session().Open(inspected)
	s.Step(acs.AgBOMSnapshot, bomSnapshot(m.String(), bomPeer("token=FAKE-3x9"), bomPeer("token=FAKE-4x9"))).Want(acs.Allow)
	s.Step(acs.AgBOMChanged, bomSwap(m.String(), strings.Replace(m.String(), "FAKE-1", "FAKE-5", 1))).Want(acs.Deny, "changed")
	s.Step(acs.AgBOMChanged, `{"diff": {"removed": [{"id": "token=FAKE-3x9", "type": "a2a_peer"}]}}`).Want(acs.Allow)
	for _, record := range g.Records(s) {
		if stored := string(record.Change) + string(record.Receipt); strings.Contains(stored, "FAKE") {
			t.Errorf("a secret is stored: %s", stored)
		}
	}
	document := canonical(t, g, s).String()
	equal(t, "the endpoint is a URL", strings.Contains(document, `"https://ada:REDACTED@models.example/v1"`), true)
	equal(t, "peers", strings.Count(document, "urn:peer"), 1)
}

func TestOperatorsMasksReachAModelsSettings(t *testing.T) {
	t.Parallel()
	m := set(guardiantest.JSON(bomModel("m", "small")), `{"name": "Ada"}`, "model_fields", "args")
	for _, text := range []string{"name", "/agbom", "/agbom/components/*/model_fields/args/name"} {
		mask, _ := redact.ParseMask(text)
		g := guardiantest.Start(t, guardiantest.SQLite(t), guardiantest.AllowAll, func(c *guardian.Config) { c.Mask = []redact.Mask{mask} })
		s := g.Session().Open(inspected)
		s.Step(acs.AgBOMSnapshot, bomSnapshot(m.String())).Want(acs.Allow)
		equal(t, text, canonical(t, g, s).Get("components").String(), strings.Replace("["+m.String()+"]", "Ada", "[REDACTED]", 1))
	}
}

func TestInventorySurvivesASnapshotOfTheSession(t *testing.T) {
	t.Parallel()
	at, policy := guardiantest.SQLite(t), rules(`
  - {id: peers, tools: [send], decision: deny, when: "session.inventory.components.exists(c, c.id == 'p')"}`)
	g := guardiantest.Start(t, at, policy)
	s := g.Session().Open(inspected)
	s.Step(acs.AgBOMSnapshot, bomSnapshot(bomPeer("p"))).Want(acs.Allow)
	for saved := []byte(nil); saved == nil && !t.Failed(); saved, _ = g.Store.Snapshot(t.Context(), s.ID) {
		g.Handle(t.Context(), s.CallEnvelope("read", "{}").Bytes())
	}
	s.Via(guardiantest.Start(t, at, policy).Raw).Call("send", "{}").Want(acs.Deny, "peers")
}
