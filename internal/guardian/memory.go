package guardian

import (
	"context"
	"strconv"

	"github.com/guardian/guardian/pkg/acs"
)

// An agent's memory store outlives its session, so what was written there is
// noted in claims. They span keys too, since a store may. None makes anything
// trusted that the policy does not trust.
const (
	untrustedMemory claimKind[bool] = "untrusted memory" // by content, by id and by store
	trustedMemory   claimKind[bool] = "trusted memory"   // by content
)

// memoryNames returns the names of the claims about one item.
func (j *judgement) memoryNames(content, id acs.Value) (byContent, byID string) {
	return j.claimName("content", content.String()), j.claimName("id", id.Text())
}

func (j *judgement) memoryStoreName() string {
	return j.claimName("store", j.step.Payload.Get("memory_store", "name").Text())
}

// remember notes the trust of what a memoryStore writes.
func (j *judgement) remember(untrusted bool) {
	if j.step.Payload.Get("operation").Text() == "delete" {
		return
	}
	id := j.step.Payload.Get("memory_id")
	byContent, byID := j.memoryNames(j.step.Payload.Get("content", "value"), id)
	j.ifAllowed(func() {
		if !untrusted {
			trustedMemory.write(j, byContent, true)
			return
		}
		untrustedMemory.write(j, byContent, true)
		untrustedMemory.write(j, j.memoryStoreName(), true)
		if !id.IsZero() {
			untrustedMemory.write(j, byID, true)
		}
	})
}

// recall doubts what is read from memory if it was untrusted when it was written.
// A store may reword what it keeps, so unknown content is doubted too if anything
// untrusted went in under its id or into its store.
func (j *judgement) recall(ctx context.Context, arrivals []arrival) error {
	ids := map[string]acs.Value{}
	for i, result := range j.step.Payload.Get("results").Elements() {
		ids["/results/"+strconv.Itoa(i)+"/value"] = result.Get("memory_id")
	}
	var names []string // two for each arrival
	for _, a := range arrivals {
		byContent, byID := j.memoryNames(a.Field.Value, ids[a.Pointer])
		names = append(names, byContent, byID)
	}
	byStore := j.memoryStoreName()
	untrusted, err := untrustedMemory.read(ctx, j, append(names, byStore)...)
	if len(untrusted) == 0 {
		return err
	}
	trusted, err := trustedMemory.read(ctx, j, names...)
	found := false
	for i := range arrivals {
		byContent, byID := names[2*i], names[2*i+1]
		if a := &arrivals[i]; a.enters && (untrusted[byContent] || !trusted[byContent] && (untrusted[byID] || untrusted[byStore])) {
			a.doubted, found = true, true
		}
	}
	if found {
		j.find("untrusted_memory", "it may have been written from untrusted content")
	}
	return err
}
