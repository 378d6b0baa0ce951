"""Which methods run on which protocols, and the running of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from pyklr.chips import ChipList
from pyklr.errors import PyklrError
from pyklr.reproduce.dataset import Dataset, read_crops
from pyklr.reproduce.fitting import Fitter
from pyklr.reproduce.measure import measure
from pyklr.reproduce.methods import Method, methods_for
from pyklr.reproduce.protocols import METHODS, PROTOCOLS, Protocol
from pyklr.reproduce.result import Result
from pyklr.reproduce.trial import Trial, window_for
from pyklr.runtime.blas import blas_threads
from pyklr.runtime.threads import resolve_jobs

_NO_AZIMUTH = "needs each chip's azimuth, from Phoenix headers or a manifest's azimuth column"


@dataclass
class Study:
    """The experiments to run. `notes` says what was left out and why.

    `failed` is set when that was asked for by name, or was lost to a fault on the way.
    """

    dataset: Dataset
    clutter: ChipList | None = None
    backend: str = "auto"
    n_jobs: int = -1
    plan: dict[Protocol, list[Method]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    failed: bool = False

    def add(
        self, protocols: Sequence[Protocol], names: Sequence[str], features: str | None = None
    ) -> None:
        """Plan the named methods on the protocols, or with none, on every one that uses them.

        The name "all" stands for the methods of each protocol's own study. `features` keeps only
        the default recognizer ("robust"), or all but it ("paper").
        """
        for protocol in protocols or PROTOCOLS.values():
            usual = ("klr", *protocol.baselines)
            chosen = [
                name
                for name in METHODS
                if ("all" in names and name in usual)
                or (name in names and (protocols or name in usual))
            ]
            methods = [
                method
                for name in chosen
                for method in methods_for(protocol, name, self.backend, self.n_jobs)
                if features is None or method.is_default == (features == "robust")
            ]
            if methods:
                self._add(protocol, methods, bool(protocols), names)
            elif protocols:
                self._leave_out(f"{protocol.name}: none of these methods and features apply", True)

    def run(self, starting: Callable[[str], object] = lambda what: None) -> Iterator[Result]:
        """Measure everything in the plan, telling `starting` of each experiment."""
        if self.clutter is not None:  # Refuse bad clutter now, and not halfway through.
            planned = {method.features for methods in self.plan.values() for method in methods}
            read_crops(self.clutter, window_for("robust" if "robust" in planned else "paper"))
        fitter = Fitter()
        for protocol, methods in self.plan.items():
            trial = Trial(protocol, self.dataset, self.clutter, self.n_jobs)
            try:
                for method in methods:
                    starting(f"{protocol.name}, {method.name}")
                    with blas_threads(resolve_jobs(self.n_jobs)):
                        result = measure(trial, method, fitter, self.n_jobs)
                    yield result
            except PyklrError as error:
                self._leave_out(f"{protocol.name}: stopped: {error}", True)

    def _add(
        self, protocol: Protocol, methods: list[Method], named: bool, names: Sequence[str]
    ) -> None:
        dataset = self.dataset
        if (
            faults := dataset.aircraft.faults()
            if protocol.aircraft
            else dataset.faults(protocol.needs)
        ):
            self._leave_out(f"{protocol.name}: not run: {'; '.join(faults)}", named)
            return
        if not self.dataset.has_azimuths(protocol.train):
            if protocol.resplit:
                self._leave_out(f"{protocol.name}: not run: it {_NO_AZIMUTH}", named)
                return
            for name in {method.name for method in methods if method.needs_azimuth}:
                self._leave_out(f"{protocol.name}: {name} not run: it {_NO_AZIMUTH}", name in names)
            methods = [method for method in methods if not method.needs_azimuth]
        if protocol.confusers and self.clutter is None:
            self._leave_out(f"{protocol.name}: clutter not tested: give --clutter DIR", False)
        self.plan[protocol] = methods

    def _leave_out(self, note: str, failure: bool) -> None:
        self.notes.append(f"{note}.")
        self.failed |= failure
