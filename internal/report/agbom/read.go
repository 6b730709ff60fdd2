package agbom

import (
	"cmp"
	"fmt"
	"iter"
	"regexp"
	"strings"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// A Fault is why a step cannot go into an inventory. It holds no agent's text.
type Fault struct{ Code, Reasoning string }

var (
	hashMismatch = &Fault{"agbom_hash_mismatch",
		"The agbom_hash does not match the document. It is the SHA-256 of the document's RFC 8785 form, without that member."}
	noSnapshot = &Fault{"agbom_snapshot_required", "This session has no inventory for the diff to change. Send a snapshot first."}
	tooLarge   = &Fault{"agbom_too_large",
		fmt.Sprintf("An inventory may hold %d components and %d KiB. Declare less.", MaxComponents, MaxBytes>>10)}
)

func repeated(pointer string) *Fault {
	return &Fault{"agbom_duplicate_id", "The id at payload" + pointer + " stands twice in this step. Name each component once."}
}

func misfit(pointer, problem string) *Fault {
	return &Fault{"agbom_diff_mismatch", "The diff does not fit the inventory: payload" + pointer + " " + problem + ". Send a full_snapshot."}
}

// Document returns the whole AgBOM in a step's payload, if it has one.
func Document(step *acs.Step) (pointer string, document acs.Value) {
	name := "full_snapshot"
	if step.Hook == acs.AgBOMSnapshot {
		name = "agbom"
	}
	return "/" + name, step.Payload.Get(name)
}

// Components yields the components that an AgBOM step brings in, each with its
// JSON pointer.
func Components(step *acs.Step) iter.Seq2[string, acs.Value] {
	return func(yield func(string, acs.Value) bool) {
		each := func(list acs.Value, format string, path ...string) bool {
			for i, element := range list.Elements() {
				if !yield(fmt.Sprintf(format, i), element.Get(path...)) {
					return false
				}
			}
			return true
		}
		if pointer, document := Document(step); !document.IsZero() {
			each(document.Get("components"), pointer+"/components/%d")
		} else if diff := step.Payload.Get("diff"); each(diff.Get("added"), "/diff/added/%d") {
			each(diff.Get("changed"), "/diff/changed/%d/after", "after")
		}
	}
}

// hash returns the agbom_hash of a document.
func hash(document acs.Value) string {
	return auditchain.Sum(document.With("agbom_hash", acs.Value{}).Bytes()).String()
}

// A Reader turns AgBOM steps into changes that hold no secret.
type Reader struct {
	Mask func(acs.Value) acs.Value // hides secrets
	// MaskAt hides what the operator has named, in a value at a JSON pointer. Only
	// a model's settings go through it, since rules must be able to read the rest.
	MaskAt func(pointer string, v acs.Value) acs.Value
	Digest func([]byte) auditchain.Hash // keyed
}

// A Proposal is what a step would do to an inventory.
type Proposal struct {
	Change *Change
	After  Inventory
	// Stale says that a diff's "before" is not what the inventory held.
	Stale bool
}

// Read works out what a valid step, sent at a time, would do to inv.
func (r Reader) Read(inv Inventory, step *acs.Step, timestamp string) (p Proposal, fault *Fault) {
	if _, document := Document(step); !document.IsZero() {
		p.Change, fault = r.snapshot(step, document)
	} else {
		p.Change = &Change{Time: timestamp}
		fault = r.diff(&p, inv, step.Payload.Get("diff"))
	}
	if fault != nil {
		return p, fault
	}
	if p.After = inv.Apply(p.Change); len(p.After.items) > MaxComponents || p.After.bytes > MaxBytes {
		return p, tooLarge
	}
	return p, nil
}

func (r Reader) snapshot(step *acs.Step, document acs.Value) (*Change, *Fault) {
	if claimed := document.Get("agbom_hash").Text(); claimed != "" && claimed != hash(document) {
		return nil, hashMismatch
	}
	c := &Change{Header: r.Mask(document.With("components", acs.Value{}).With("agbom_hash", acs.Value{}))}
	seen := map[string]bool{}
	for pointer, component := range Components(step) {
		item := r.item(pointer, component)
		if seen[item.id()] {
			return nil, repeated(pointer)
		} else if len(c.Put) == MaxComponents {
			return nil, tooLarge
		}
		seen[item.id()], c.Put = true, append(c.Put, item)
	}
	return c, nil
}

// diff takes the removals first, so that one step may remove an id and add it anew.
func (r Reader) diff(p *Proposal, inv Inventory, diff acs.Value) *Fault {
	if inv.IsZero() {
		return noSnapshot
	}
	places, seen := inv.places(), map[string]bool{}
	find := func(pointer string, entry acs.Value) (id string, place int, _ *Fault) {
		id = r.id(entry.Get("id"))
		place, ok := places[id]
		if !ok || inv.facts[place].Type != entry.Get("type").Text() {
			return "", 0, misfit(pointer, "names no component that it holds")
		}
		return id, place, nil
	}
	put := func(pointer string, item Item) *Fault {
		if seen[item.id()] {
			return repeated(pointer)
		} else if len(p.Change.Put) == MaxComponents {
			return tooLarge
		}
		seen[item.id()], p.Change.Put = true, append(p.Change.Put, item)
		return nil
	}

	for i, entry := range diff.Get("removed").Elements() {
		id, _, fault := find(fmt.Sprint("/diff/removed/", i), entry)
		if fault != nil {
			return fault
		}
		delete(places, id)
		p.Change.Remove = append(p.Change.Remove, id)
	}
	for i, entry := range diff.Get("changed").Elements() {
		pointer, after := fmt.Sprint("/diff/changed/", i), entry.Get("after")
		_, place, fault := find(pointer, entry)
		if after.Get("id") != entry.Get("id") || after.Get("type") != entry.Get("type") {
			fault = misfit(pointer, "changes an id or a type")
		}
		if fault = cmp.Or(fault, put(pointer, r.item(pointer+"/after", after))); fault != nil {
			return fault
		}
		p.Stale = p.Stale || r.Digest(entry.Get("before").Bytes()) != inv.items[place].Digest
	}
	for i, component := range diff.Get("added").Elements() {
		pointer := fmt.Sprint("/diff/added/", i)
		item := r.item(pointer, component)
		// The same component again is an agent that missed our answer.
		if place, ok := places[item.id()]; ok && inv.items[place].Digest != item.Digest {
			return misfit(pointer, "has the id of another component")
		}
		if fault := put(pointer, item); fault != nil {
			return fault
		}
	}
	return nil
}

var startsAsURI = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*:\S`)

func (r Reader) item(pointer string, component acs.Value) Item {
	item := Item{Digest: r.Digest(component.Bytes())}
	// A skill's body is for inspection, and is no part of an AgBOM.
	if skill := component.Get("skill_fields"); !skill.IsZero() {
		component = component.With("skill_fields", skill.With("definition", skill.Get("definition").With("body", acs.Value{})))
	}
	if model := component.Get("model_fields"); !model.Get("args").IsZero() {
		component = component.With("model_fields", model.With("args", r.MaskAt(pointer+"/model_fields/args", model.Get("args"))))
	}
	masked := r.Mask(component)
	if masked != component {
		// A URI must stay one, and most of its parts can hold no brackets.
		masked = masked.Rewrite(func(text string) string {
			if startsAsURI.MatchString(text) {
				return strings.ReplaceAll(text, secret.Hidden, strings.Trim(secret.Hidden, "[]"))
			}
			return text
		})
	}
	item.Component = masked.With("id", acs.Quote(r.id(component.Get("id"))))
	return item
}

// id masks an id, and keeps it apart from others that mask the same.
func (r Reader) id(id acs.Value) string {
	if masked := r.Mask(id); masked != id {
		return fmt.Sprintf("%s#%.16s", masked.Text(), r.Digest(id.Bytes()))
	}
	return id.Text()
}
