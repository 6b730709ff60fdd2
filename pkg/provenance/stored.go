package provenance

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
)

// The JSON forms of the opaque types. Logs hold them, so a member may be added
// but never changed.

type storedGraph struct {
	Nodes map[string]Node     `json:"nodes,omitempty"`
	Steps map[string][]string `json:"steps,omitempty"`
	Size  int                 `json:"bytes,omitzero"`
}

// MarshalJSON implements json.Marshaler.
func (g Graph) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedGraph{g.nodes, g.steps, g.size})
}

// UnmarshalJSON implements json.Unmarshaler.
func (g *Graph) UnmarshalJSON(data []byte) error {
	var s storedGraph
	err := json.Unmarshal(data, &s, strictly)
	*g = Graph{s.Nodes, s.Steps, s.Size}
	return err
}

type storedLineage struct {
	Step  string   `json:"step"`
	IDs   []string `json:"ids"`
	Nodes []Node   `json:"nodes,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (l Lineage) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedLineage{l.step, l.ids, l.nodes})
}

// UnmarshalJSON implements json.Unmarshaler.
func (l *Lineage) UnmarshalJSON(data []byte) error {
	var s storedLineage
	err := json.Unmarshal(data, &s, strictly)
	*l = Lineage{s.Step, s.IDs, s.Nodes}
	return err
}

type storedSightings struct {
	Sources   []Source        `json:"sources,omitempty"`
	Marks     []byte          `json:"marks,omitempty"`
	Filters   [classes]filter `json:"filters,omitzero"`
	Spill     []byte          `json:"spill,omitempty"`
	Saturated bool            `json:"saturated,omitzero"`
}

// MarshalJSON implements json.Marshaler.
func (s Sightings) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedSightings{s.sources, s.marks, s.filters, s.spill, s.saturated})
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Sightings) UnmarshalJSON(data []byte) error {
	var stored storedSightings
	err := json.Unmarshal(data, &stored, strictly)
	*s = Sightings{stored.Sources, stored.Marks, overflow{stored.Filters, stored.Spill, stored.Saturated}}
	return err
}

// MarshalJSON implements json.Marshaler. It compresses the bits, since most filters are nearly empty.
func (b filter) MarshalJSON() ([]byte, error) {
	if b.bits == nil {
		return []byte("null"), nil
	}
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.BestSpeed) // fails only for an unknown level
	_, err := w.Write(b.bits)
	if err = errors.Join(err, w.Close()); err != nil {
		return nil, err
	}
	return json.Marshal(packed.Bytes())
}

// UnmarshalJSON implements json.Unmarshaler.
func (b *filter) UnmarshalJSON(data []byte) error {
	var packed []byte
	if err := json.Unmarshal(data, &packed); err != nil || packed == nil {
		return err
	}
	read := filter{bits: make([]byte, filterBits/8)}
	if _, err := io.ReadFull(flate.NewReader(bytes.NewReader(packed)), read.bits); err != nil {
		return fmt.Errorf("reading a stored filter: %w", err)
	}
	b.merge(&read)
	return nil
}

// MarshalJSON implements json.Marshaler.
func (m Memory) MarshalJSON() ([]byte, error) { return json.Marshal(new(Memory).Lacks(&m)) }

// UnmarshalJSON implements json.Unmarshaler.
func (m *Memory) UnmarshalJSON(data []byte) error {
	var s Sightings
	err := s.UnmarshalJSON(data)
	*m = Memory{}
	m.Add(&s)
	return err
}

// strictly refuses what a later version has stored, sooner than drop a part of it.
var strictly = json.RejectUnknownMembers(true)
