package inspect

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"sitebox/internal/api"
)

// verdicts prints the outcome of each comparison, and counts those that fail.
type verdicts struct{ failed int }

func (v *verdicts) judge(ok bool, format string, args ...any) {
	word := "ok  "
	if !ok {
		word = "FAIL"
		v.failed++
	}
	fmt.Printf("%s  %s\n", word, fmt.Sprintf(format, args...))
}

func skip(format string, args ...any) { fmt.Printf("skip  %s\n", fmt.Sprintf(format, args...)) }

func check() error {
	r, err := ask(api.ReadGPUs)
	if err != nil {
		return err
	}
	if r.Hardware.Simulated {
		return fmt.Errorf("%s's hardware is simulated: run this on a machine with NVIDIA's GPUs, after `sitebox init` or `sitebox join`", r.Node)
	}
	theirs, err := askSMI()
	if err != nil {
		return err
	}
	v := &verdicts{}
	v.compare(r, theirs)
	if err := v.tryJobs(r); err != nil {
		return err
	}
	if v.failed > 0 {
		return fmt.Errorf("%d of the checks failed", v.failed)
	}
	fmt.Printf("Passed on %s, with driver %s.\n", r.Node, r.Driver)
	return nil
}

// listed is a GPU or MIG instance as nvidia-smi tells of it. Its memory and heat are -1 if it does not.
type listed struct {
	uuid, model, pci     string
	number, memory, heat int
}

func smi(args ...string) (string, error) {
	out, err := exec.Command("nvidia-smi", args...).Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("nvidia-smi fails: %s", bytes.TrimSpace(append(out, failure.Stderr...)))
	} else if err != nil {
		return "", fmt.Errorf("this check needs nvidia-smi, which comes with NVIDIA's driver: %w", err)
	}
	return string(out), nil
}

// askSMI lists the cards in the order of the bus, with the instances of one in MIG mode in its place.
func askSMI() (gpus []listed, err error) {
	table, err := smi("--query-gpu=uuid,pci.bus_id,memory.total,temperature.gpu,name", "--format=csv,noheader,nounits")
	if err != nil {
		return nil, err
	}
	list, err := smi("-L")
	if err != nil {
		return nil, err
	}
	var cards []listed
	for line := range strings.Lines(table) {
		fields := strings.SplitN(strings.TrimSpace(line), ", ", 5)
		if len(fields) != 5 {
			return nil, fmt.Errorf("nvidia-smi printed %q, which is not the five fields that it was asked for", line)
		}
		cards = append(cards, listed{uuid: fields[0], pci: strings.ToLower(fields[1]), memory: numberIn(fields[2]), heat: numberIn(fields[3]), model: fields[4]})
	}
	slices.SortFunc(cards, func(a, b listed) int { return strings.Compare(a.pci, b.pci) })
	for number, card := range cards {
		card.number, card.pci = number, strings.TrimPrefix(card.pci, "0000") // it has eight digits for the domain, and the kernel four
		gpus = append(gpus, partsOf(card, list)...)
	}
	return gpus, nil
}

func numberIn(field string) int {
	n, err := strconv.Atoi(field)
	if err != nil {
		return -1
	}
	return n
}

// partsOf returns a card's instances, which nvidia-smi -L has on the lines after it, or else the card.
func partsOf(card listed, list string) (parts []listed) {
	_, rest, _ := strings.Cut(list, card.uuid+")\n")
	for line := range strings.Lines(rest) {
		words := strings.Fields(line)
		if len(words) < 3 || words[0] != "MIG" {
			break
		}
		part := card
		part.uuid, part.model, part.memory = strings.TrimSuffix(words[len(words)-1], ")"), card.model+" MIG "+words[1], -1
		parts = append(parts, part)
	}
	if parts == nil {
		return []listed{card}
	}
	return parts
}

func (v *verdicts) compare(r api.Readings, theirs []listed) {
	const drift = 15 // degrees, between two readings
	ours := 0
	for i, g := range r.Hardware.GPUs {
		if g.Vendor == api.AMD {
			skip("GPU %d is AMD's", i)
			continue
		}
		ours++
		at := slices.IndexFunc(theirs, func(l listed) bool { return l.uuid == g.UUID })
		if at < 0 {
			v.judge(false, "GPU %d is %s, which nvidia-smi does not list", i, g.UUID)
			continue
		}
		l, heat := theirs[at], r.GPUs[i].Heat
		same := l.model == g.Model && l.pci == g.PCI && l.number == g.Number &&
			(l.memory < 0 || max(l.memory-int(g.Memory), int(g.Memory)-l.memory) <= 1) && (l.heat < 0 || max(l.heat-heat, heat-l.heat) <= drift)
		const form = "%s with %s at %s, number %d on the bus, %s"
		text := fmt.Sprintf(form, g.Model, figure(int(g.Memory), "M"), g.PCI, g.Number, figure(heat, "C"))
		if !same {
			text += "; nvidia-smi says " + fmt.Sprintf(form, l.model, figure(l.memory, "M"), l.pci, l.number, figure(l.heat, "C"))
		}
		v.judge(same, "GPU %d is %s", i, text)
	}
	v.judge(ours == len(theirs) && ours > 0, "sitebox has %d of NVIDIA's GPUs, and nvidia-smi %d", ours, len(theirs))
}
