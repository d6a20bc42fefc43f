"""A plain simulation of any board, one millisecond at a time, with the motors off."""

from reference import list_a_units


class Element:
    """Follows its input once that has held for the whole lag."""

    def __init__(self, on_lag, off_lag):
        self.lags = {True: on_lag, False: off_lag}
        self.state = self.input = False
        self.input_time = 0

    def set_input(self, value, time):
        if value != self.input:
            self.input, self.input_time = value, time

    def flip_if_due(self, time):
        is_due = self.state != self.input and time - self.input_time >= self.lags[self.input]
        self.state ^= is_due
        return is_due


class TickMachine:
    """Starts with everything off. `settings` are in milliseconds, and `volts` is an (A, R) array."""

    def __init__(self, graph, settings, volts):
        self.graph, self.settings, self.volts = graph, settings, volts
        cell_count = graph.graph["rows"] * graph.graph["columns"]
        self.cells = {f"S{n}": Element(settings["cell_rise"], settings["cell_fall"]) for n in range(cell_count)}
        self.relays = {unit: Element(settings["relay_close"], settings["relay_drop"]) for unit in list_a_units(graph)}
        self.r_inputs = [Element(settings["settle"], settings["settle"]) for _ in self.relays]
        self.history = []  # each node's state at the end of each past tick

    def compute_meters(self):
        return self.volts[[element.state for element in self.r_inputs]].sum(axis=0)

    def get_states(self):
        states = {name: element.state for name, element in (self.cells | self.relays).items()}
        return states | {f"R{index}": meter > 0 for index, meter in enumerate(self.compute_meters())}

    def propagate_light(self, light):
        """Run the present tick until nothing more happens in it: cells, then relays, then R-units."""
        time = len(self.history)
        for cell, is_lit in zip(self.cells.values(), light, strict=True):
            cell.set_input(bool(is_lit), time)
            cell.flip_if_due(time)
        while True:
            states = self.get_states()
            for (unit, relay), r_input in zip(self.relays.items(), self.r_inputs, strict=True):
                total = 0
                for source, _, cord in self.graph.in_edges(unit, data=True):
                    delay = int(cord.get("delay", "0ms").removesuffix("ms"))
                    if delay <= time:
                        total += cord["sign"] * (self.history[-delay] if delay else states)[source]
                relay.set_input(bool(total >= self.graph.nodes[unit]["threshold"]), time)
                r_input.set_input(relay.state, time)
            if sum(relay.flip_if_due(time) for relay in self.relays.values()):
                continue
            if not sum(r_input.flip_if_due(time) for r_input in self.r_inputs):
                return

    def wait_in_light(self, light, duration):
        for _ in range(duration):
            self.propagate_light(light)
            self.history.append(self.get_states())

    def wait_in_dark(self, duration):
        self.wait_in_light([0] * len(self.cells), duration)

    def present_slide(self, frames):
        """Return the meters at the reading. `frames` has the shape (frames, cells)."""
        settings = self.settings
        self.wait_in_dark(settings["slide_change"])
        for frame in frames[:-1]:
            self.wait_in_light(frame, settings["frame"])
        self.wait_in_light(frames[-1], settings["exposure"] - (len(frames) - 1) * settings["frame"])
        self.propagate_light(frames[-1])
        meters = self.compute_meters()
        self.wait_in_dark(settings["gap"])
        return meters
