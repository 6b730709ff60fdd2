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
	hashMismatch = &Fault{"agbom_hash_mismatch", "The agbom_hash does not match the document. " +
		"It is the SHA-256 of the document's RFC 8785 form, without that member."}
	noSnapshot = &Fault{"agbom_snapshot_required",
		"This session has no inventory for the diff to change. Send a snapshot first."}
	tooLarge = &Fault{"agbom_too_large",
		fmt.Sprintf("An inventory may hold %d components and %d KiB. Declare less.", MaxComponents, MaxBytes>>10)}
)

func diffMismatch(pointer, problem string) *Fault {
	return &Fault{"agbom_diff_mismatch",
		"The diff does not fit the inventory: payload" + pointer + " " + problem + ". Send a full_snapshot."}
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
		} else if each(step.Payload.Get("diff", "added"), "/diff/added/%d") {
			each(step.Payload.Get("diff", "changed"), "/diff/changed/%d/after", "after")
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
	d := &draft{Reader: r, ids: map[string]bool{}}
	if _, document := Document(step); !document.IsZero() {
		fault = d.snapshot(step, document)
	} else {
		d.Time = timestamp
		fault = d.diff(inv, step.Payload.Get("diff"))
	}
	if fault != nil {
		return p, fault
	}
	p = Proposal{Change: &d.Change, After: inv.Apply(&d.Change), Stale: d.stale}
	if len(p.After.items) > MaxComponents || p.After.bytes > MaxBytes {
		return p, tooLarge
	}
	return p, nil
}

// A draft is the change that a step makes, while the step is being read.
type draft struct {
	Reader
	Change
	ids   map[string]bool // of the items in Put
	stale bool
}

func (d *draft) put(pointer string, item Item) *Fault {
	switch {
	case d.ids[item.id()]:
		return &Fault{"agbom_duplicate_id",
			"The id at payload" + pointer + " stands twice in this step. Name each component once."}
	case len(d.Put) == MaxComponents:
		return tooLarge
	}
	d.ids[item.id()], d.Put = true, append(d.Put, item)
	return nil
}

func (d *draft) snapshot(step *acs.Step, document acs.Value) *Fault {
	if claimed := document.Get("agbom_hash").Text(); claimed != "" && claimed != hash(document) {
		return hashMismatch
	}
	d.Header = d.Mask(document.With("components", acs.Value{}).With("agbom_hash", acs.Value{}))
	for pointer, component := range Components(step) {
		if fault := d.put(pointer, d.item(pointer, component)); fault != nil {
			return fault
		}
	}
	return nil
}

// diff takes the removals first, so that one step may remove an id and add it anew.
func (d *draft) diff(inv Inventory, diff acs.Value) *Fault {
	if inv.IsZero() {
		return noSnapshot
	}
	indexes := inv.indexes()
	find := func(pointer string, entry acs.Value) (Item, *Fault) {
		i, ok := indexes[d.id(entry.Get("id"))]
		if !ok || inv.facts[i].Type != entry.Get("type").Text() {
			return Item{}, diffMismatch(pointer, "names no component that it holds")
		}
		return inv.items[i], nil
	}
	for i, entry := range diff.Get("removed").Elements() {
		held, fault := find(fmt.Sprint("/diff/removed/", i), entry)
		if fault != nil {
			return fault
		}
		delete(indexes, held.id())
		d.Remove = append(d.Remove, held.id())
	}
	for i, entry := range diff.Get("changed").Elements() {
		pointer, after := fmt.Sprint("/diff/changed/", i), entry.Get("after")
		held, fault := find(pointer, entry)
		if after.Get("id") != entry.Get("id") || after.Get("type") != entry.Get("type") {
			fault = diffMismatch(pointer, "changes an id or a type")
		}
		fault = cmp.Or(fault, d.put(pointer, d.item(pointer+"/after", after)))
		if fault != nil {
			return fault
		}
		d.stale = d.stale || d.Digest(entry.Get("before").Bytes()) != held.Digest
	}
	for i, component := range diff.Get("added").Elements() {
		pointer := fmt.Sprint("/diff/added/", i)
		item := d.item(pointer, component)
		// The same component again is from an agent that missed our answer.
		if j, ok := indexes[item.id()]; ok && inv.items[j].Digest != item.Digest {
			return diffMismatch(pointer, "has the id of another component")
		}
		if fault := d.put(pointer, item); fault != nil {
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
		definition := skill.Get("definition").With("body", acs.Value{})
		component = component.With("skill_fields", skill.With("definition", definition))
	}
	if model := component.Get("model_fields"); !model.Get("args").IsZero() {
		args := r.MaskAt(pointer+"/model_fields/args", model.Get("args"))
		component = component.With("model_fields", model.With("args", args))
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
