package cbor_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	library "github.com/fxamacker/cbor/v2"

	"sitebox/internal/api"
	"sitebox/internal/cbor"
)

type inner struct {
	Small int8
	Tiny  uint8 `cbor:"t,omitempty"`
}

// sundry has the forms that the product's messages have few of.
type sundry struct {
	inner
	Ratio  float32
	Hash   [4]byte `cbor:"7,keyasint,omitzero"`
	Pair   [2]int16
	ByName map[string][]int32 `json:"by_name,omitempty"`
	ByID   map[api.StepID]*inner
	Maybe  *bool `cbor:",omitempty"`
	Left   int   `cbor:"-"`
}

// fill changes about one in so many of the values within v.
func fill(r *rand.Rand, v reflect.Value, oneIn int) {
	if v.Kind() == reflect.Struct {
		for declared, field := range v.Fields() {
			if (declared.IsExported() || declared.Anonymous) && declared.Tag.Get("cbor") != "-" {
				fill(r, field, oneIn)
			}
		}
		return
	}
	if r.IntN(oneIn) > 0 {
		return
	}
	bits := r.Uint64() >> r.IntN(64)
	switch count := 1 + r.IntN(3); {
	case r.IntN(4) == 0:
		v.SetZero()
	case v.CanInt():
		v.SetInt(int64(bits) ^ -int64(r.IntN(2)))
	case v.CanUint():
		v.SetUint(bits)
	case v.CanFloat():
		v.SetFloat(r.NormFloat64())
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.String:
		v.SetString(strings.Repeat("é\xff", int(bits%100)))
	case v.Kind() == reflect.Pointer:
		fresh := reflect.New(v.Type().Elem())
		if !v.IsNil() {
			fresh.Elem().Set(v.Elem())
		}
		if fill(r, fresh.Elem(), oneIn); fresh.Elem().Kind() != reflect.Slice || !fresh.Elem().IsNil() {
			v.Set(fresh)
		}
	case v.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range count {
			key, elem := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fill(r, key, 1)
			fill(r, elem, 2)
			v.SetMapIndex(key, elem)
		}
	default:
		if v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), count, count))
		}
		for i := range v.Len() {
			fill(r, v.Index(i), 2)
		}
	}
}

func TestALibraryReadsWhatIsWrittenAndWritesWhatIsRead(t *testing.T) {
	theirs, err := library.DecOptions{UTF8: library.UTF8DecodeInvalid}.DecMode()
	if err != nil {
		t.Fatal(err)
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range 150 {
		for _, sample := range []any{sundry{}, api.Job{}, api.Submission{}, api.JobControl{}, api.Directive{}, api.Hello{}, api.SiteInfo{}} {
			fresh := func() any { return reflect.New(reflect.TypeOf(sample)).Interface() }
			want, there, back, both := fresh(), fresh(), fresh(), fresh()
			fill(r, reflect.ValueOf(want).Elem(), 1+r.IntN(3))
			written, err := library.Marshal(want)
			ours := cbor.Append(nil, want)
			for _, err := range []error{err, theirs.Unmarshal(ours, there), cbor.Decode(written, back), cbor.Decode(ours, both)} {
				if err != nil {
					t.Fatalf("%+v: %v", want, err)
				}
			}
			for _, got := range []any{there, back, both} {
				if !reflect.DeepEqual(got, want) {
					t.Fatalf("%+v came back as\n%+v", want, got)
				}
			}
			if !bytes.Equal(cbor.Append(nil, both), ours) {
				t.Fatalf("%+v has two encodings", want)
			}
		}
	}
}

func TestASeriesComesBackWhole(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		var want api.JobList
		var job api.Job
		for range 1 + r.IntN(20) {
			fill(r, reflect.ValueOf(&job).Elem(), 1+r.IntN(8))
			want.Jobs = append(want.Jobs, job)
		}
		streamed := cbor.Series(func(yield func(*api.Job) bool) {
			for _, job = range want.Jobs {
				yield(&job)
			}
		})
		for _, sent := range []any{want, struct{ Jobs cbor.Raw }{streamed}} {
			var got api.JobList
			if err := cbor.Decode(cbor.Append(nil, sent), &got); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%+v came back as\n%+v: %v", want, got, err)
			}
		}
	}
}

func TestASequenceReadsEachAsIfItWereAlone(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for range 300 {
		whole, stepless := cbor.NewSequence[api.Job](), cbor.NewSequence[api.Job](25)
		var job api.Job
		var got, want []api.Job
		for range 1 + r.IntN(20) {
			if fill(r, reflect.ValueOf(&job).Elem(), 1+r.IntN(8)); r.IntN(5) == 0 {
				job = api.Job{ID: job.ID}
			}
			encoded := cbor.Append(nil, job)
			var alone api.Job
			if err := cbor.Decode(encoded, &alone); err != nil {
				t.Fatal(err)
			}
			for _, sequence := range []*cbor.Sequence[api.Job]{whole, stepless} {
				next, err := sequence.Decode(encoded)
				if err != nil {
					t.Fatal(err)
				}
				got, want = append(got, *next), append(want, alone)
				alone.Steps = nil
			}
			if _, err := cbor.NewSequence[api.Job]().Decode(encoded[:r.IntN(len(encoded))]); err == nil {
				t.Fatal("a job that is cut short is read")
			}
		}
		if !reflect.DeepEqual(got, want) { // after them all, so that none has been changed by a later one
			t.Fatalf("%+v came back as\n%+v", want, got)
		}
	}
}

func TestASeriesHasOnlyWhatDiffers(t *testing.T) {
	var list api.JobList
	for id := range api.JobID(100) {
		list.Jobs = append(list.Jobs, api.Job{ID: id, User: api.User{Name: "alice"}, Spec: &api.Spec{Name: "sweep", Partitions: []string{"gpu"}}})
	}
	if encoded := cbor.Append(nil, list); bytes.Count(encoded, []byte("sweep")) != 1 || len(encoded) > 500 {
		t.Errorf("a hundred like jobs are %q", encoded)
	}
}

func TestAddressesAndRawValuesPassThrough(t *testing.T) {
	type message struct {
		At   netip.AddrPort
		Body cbor.Raw
	}
	want, got := message{netip.MustParseAddrPort("[::1]:7817"), cbor.Append(nil, []int{1, -2})}, message{}
	written, _ := library.Marshal(map[string]any{"At": want.At, "Body": []int{1, -2}, "Unknown": map[int]string{1: "x"}})
	for _, data := range [][]byte{written, cbor.Append(nil, want)} {
		if err := cbor.Decode(data, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%x is %+v: %v", data, got, err)
		}
	}
}

func TestWhatDoesNotFitIsRefused(t *testing.T) {
	type nest struct{ In *nest }
	var deep *nest
	for range 40 {
		deep = &nest{deep}
	}
	for name, c := range map[string]struct {
		data []byte
		into any
	}{
		"too large":     {cbor.Append(nil, 128), new(int8)},
		"too small":     {cbor.Append(nil, -129), new(int8)},
		"too wide":      {cbor.Append(nil, 256), new(uint8)},
		"past the sign": {cbor.Append(nil, uint64(math.MaxInt64)+1), new(int64)},
		"negative":      {cbor.Append(nil, -1), new(uint64)},
		"another kind":  {cbor.Append(nil, "1"), new(int)},
		"a short hash":  {cbor.Append(nil, []byte{1}), new([4]byte)},
		"a short tuple": {cbor.Append(nil, []int{1}), new(api.Attempt)},
		"cut short":     {cbor.Append(nil, "text")[:3], new(string)},
		"two values":    {[]byte{1, 1}, new(int)},
		"nothing":       {nil, new(int)},
		"no length":     {[]byte{0x9f, 1, 0xff}, new([]int)},
		"deep":          {cbor.Append(nil, deep), new(nest)},
		"deep, unknown": {cbor.Append(nil, deep), new(inner)},
	} {
		if err := cbor.Decode(c.data, c.into); err == nil {
			t.Errorf("%s: read as %v", name, reflect.ValueOf(c.into).Elem())
		}
	}
}

func TestALengthAloneTakesNoMemory(t *testing.T) {
	data := slices.Concat([]byte{0x9a, 0, 0x10, 0, 0}, cbor.Append(nil, make([]byte, 1<<20))) // a million jobs, the first of which is all the rest
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := cbor.Decode(data, new([]api.Job))
	if runtime.ReadMemStats(&after); err == nil || after.TotalAlloc-before.TotalAlloc > 1<<20 {
		t.Errorf("it took %d bytes: %v", after.TotalAlloc-before.TotalAlloc, err)
	}
}

func FuzzDecode(f *testing.F) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 8 {
		var list api.JobList
		fill(r, reflect.ValueOf(&list).Elem(), 1)
		f.Add(cbor.Append(nil, list))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var once, twice api.JobList
		if cbor.Decode(data, new(sundry)) != nil && cbor.Decode(data, &once) != nil {
			return
		}
		encoded := cbor.Append(nil, once)
		if err := cbor.Decode(encoded, &twice); err != nil || len(twice.Jobs) != len(once.Jobs) {
			t.Errorf("%x is written as %x, which cannot be read: %v", data, encoded, err)
		}
	})
}
