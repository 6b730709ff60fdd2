//go:build unix

package agbom_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/guardian/guardian/internal/decide"
	"github.com/guardian/guardian/internal/report/agbom"
	"github.com/guardian/guardian/internal/testkit/acstest"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var sample = string(must(os.ReadFile("testdata/agent.json")))

// declare returns the inventory of a session that has sent a snapshot.
func declare(t *testing.T, document string) agbom.Inventory {
	g := guardiantest.Start(t, guardiantest.SQLite(t), guardiantest.AllowAll)
	s := g.Session().Open(func(h *acs.ClientHello) { h.Profiles = []string{acs.ProfileInspect} })
	s.Step(acs.AgBOMSnapshot, `{"agbom": `+document+`}`).Want(acs.Allow)
	return must(decide.ReadUnencrypted(t.Context(), g.Store, s.ID)).Inventory
}

func cycloneDX(t *testing.T, inv agbom.Inventory) []byte {
	var out bytes.Buffer
	if err := inv.WriteCycloneDX(&out, agbom.Source{SessionID: "s1", Platform: "shop-kit", Version: "v1"}); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// cycloneDXSchema compiles CycloneDX's own schema, as its Go module ships it.
func cycloneDXSchema(t *testing.T) *jsonschema.Schema {
	dir := strings.TrimSpace(string(must(exec.Command("go", "list", "-m", "-f", "{{.Dir}}",
		"github.com/CycloneDX/cyclonedx-go").Output())))
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	const base = "http://cyclonedx.org/schema/" // a name, never fetched
	for name, glob := range map[string]string{"bom-1.6.schema.json": "bom-1.6.schema.json",
		"spdx.schema.json": "spdx.schema.json", "jsf-0.82.schema.json": "jsf-0.82.*"} {
		data := must(os.ReadFile(must(filepath.Glob(filepath.Join(dir, "schema", glob)))[0]))
		if err := compiler.AddResource(base+name, must(jsonschema.UnmarshalJSON(bytes.NewReader(data)))); err != nil {
			t.Fatal(err)
		}
	}
	return must(compiler.Compile(base + "bom-1.6.schema.json"))
}

func TestBothFormsAreValid(t *testing.T) {
	t.Parallel()
	schema := cycloneDXSchema(t)
	for name, document := range map[string]string{
		"every type":   sample,
		"nothing":      `{"agbom_version": "0.1.0", "agent": {"agent_id": ""}, "components": []}`,
		"long version": strings.ReplaceAll(sample, `"version": "3"`, `"version": "`+strings.Repeat("é", 2000)+`"`),
		"masked": strings.NewReplacer("[::1]", "ada:FAKE-1x9@files.example", `"notes"`,
			`"token=FAKE-2x9"`, "/v1", "/v1?api_key=FAKE-3x9").Replace(sample),
	} {
		inv := declare(t, document)
		rendered := cycloneDX(t, inv)
		if err := schema.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(rendered)))); err != nil ||
			bytes.Contains(rendered, []byte("FAKE")) {
			t.Errorf("%s: %v\n%s", name, err, rendered)
		}
		if !bytes.Equal(rendered, cycloneDX(t, inv)) {
			t.Errorf("%s: it renders in two ways", name)
		}
		canonical := must(inv.Canonical())
		sum := sha256.Sum256(canonical.With("agbom_hash", acs.Value{}).Bytes())
		if fmt.Sprintf("%x", sum) != canonical.Get("agbom_hash").Text() {
			t.Errorf("%s: the hash is wrong in %s", name, canonical)
		}
		t.Run(name, func(t *testing.T) {
			if err := acstest.Validate(t, "agbom/document.json", canonical.Bytes()); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestCycloneDXMapping(t *testing.T) {
	t.Parallel()
	inv := declare(t, sample)
	bom := must(acs.Parse(cycloneDX(t, inv)))
	hash := must(inv.Canonical()).Get("agbom_hash").Text()
	list := func(list acs.Value, members ...string) string {
		var all []string
		for _, element := range list.Elements() {
			var line string
			for _, member := range members {
				line += element.Get(member).String()
			}
			all = append(all, line)
		}
		return strings.NewReplacer(`""`, "=", `"`, "", hash, "HASH").Replace(strings.Join(all, " "))
	}
	var model acs.Value
	for _, model = range bom.Get("components").Elements() {
		break
	}
	for _, c := range []struct{ got, want string }{
		{bom.Get("specVersion").Text(), "1.6"},
		{list(bom.Get("components"), "bom-ref", "type"),
			"llm=machine-learning-model read=application notes=data pdf=application ocr=application"},
		{list(bom.Get("services"), "bom-ref", "endpoints"), "files[http://[::1]:7000/mcp] peer unnamed:HASH"},
		{list(bom.Get("compositions"), "bom-ref", "assemblies"), "browse[files,read] [pdf,ocr,read] [ocr]"},
		{list(bom.Get("dependencies"), "ref", "dependsOn"),
			"agent:HASH[llm,files,read,peer,unnamed:HASH,notes,pdf,ocr] llm files[read] read peer unnamed:HASH notes pdf[ocr,read] ocr"},
		{strings.TrimSpace(list(bom.Get("components"), "hashes")),
			"[{alg:SHA-256,content:" + strings.Repeat("0123456789abcdef", 4) + "}]"},
		{list(bom.Get("metadata", "tools", "components"), "name", "type"), "guardian=application shop-kit=framework"},
	} {
		if c.got != c.want {
			t.Errorf("got  %s\nwant %s", c.got, c.want)
		}
	}
	properties := list(model.Get("properties"), "name", "value") +
		list(bom.Get("metadata", "properties"), "name", "value")
	for _, want := range []string{
		"acs:provenance:origin=system", "acs:provenance:source_id=agent.yaml", "acs:model:context_window=8000",
		"acs:composition:browse:provenance:origin=user_input", "acs:agbom_hash=HASH",
	} {
		if !strings.Contains(properties, want) {
			t.Errorf("%s is not in %s", want, properties)
		}
	}
	if text := bom.String(); strings.Contains(text, "trusted") || strings.Contains(text, "the body") {
		t.Errorf("trust or a skill's body was exported: %s", text)
	}
}
