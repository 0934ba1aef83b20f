"""The use cases, as every front end receives them."""

from dataclasses import dataclass

from agentnave.application.running.unsent_results import UnsentResults
from agentnave.application.use_cases.commands.approve import Approver
from agentnave.application.use_cases.commands.cancel import Canceller
from agentnave.application.use_cases.commands.send import Messenger
from agentnave.application.use_cases.commands.start import Starter
from agentnave.application.use_cases.commands.wake import Waker
from agentnave.application.use_cases.queries.inspect_providers import ProviderInspector
from agentnave.application.use_cases.queries.listing import Lister
from agentnave.application.use_cases.queries.read import Reader
from agentnave.application.use_cases.queries.wait import Waiter
from agentnave.domain.policy import Policy
from agentnave.domain.redaction import Redactor


@dataclass(frozen=True, slots=True)
class Services:
    policy: Policy
    redactor: Redactor
    starter: Starter
    waiter: Waiter
    waker: Waker
    canceller: Canceller
    messenger: Messenger
    approver: Approver
    lister: Lister
    reader: Reader
    inspector: ProviderInspector
    unsent_results: UnsentResults
