package store_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/auditchain"
)

func TestAClaimIsWrittenOnlyWithItsRecord(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		s, random := storetest.Create(t, at), rand.New(rand.NewPCG(1, 2))
		names := make([]string, 300) // more than one query takes
		for i := range names {
			names[i] = fmt.Sprint("it's ", i)
		}
		want := map[string]map[string][]byte{"a": {}, "b": {}}
		var head, last auditchain.Head
		head.SessionID = "s"
		for i := range 12 {
			claims := make([]store.Write, 40)
			for n := range claims {
				claims[n] = store.Claim{Kind: []string{"a", "b"}[random.IntN(2)], Name: names[random.IntN(len(names))], Value: fmt.Append(nil, i, n)}
			}
			if i%3 == 2 {
				if err := s.Append(t.Context(), step(t, last, auditchain.Receipt{}), claims...); !errors.Is(err, store.ErrStale) {
					t.Fatalf("a record whose place is taken: %v", err)
				}
				continue
			}
			r := step(t, head, auditchain.Receipt{})
			if err := s.Append(t.Context(), r, claims...); err != nil {
				t.Fatal(err)
			}
			last, head = head, head.Advance(r)
			for _, write := range claims {
				c := write.(store.Claim)
				want[c.Kind][c.Name] = c.Value
			}
		}
		for kind, values := range want {
			if got, err := s.Claims(t.Context(), kind, names...); err != nil || !reflect.DeepEqual(got, values) {
				t.Errorf("claims of kind %s: %v\ngot  %q\nwant %q", kind, err, got, values)
			}
		}
	})
}
