"""The use cases, as every front end receives them."""

from dataclasses import dataclass

from agentnave.application.use_cases.approve import Approver
from agentnave.application.use_cases.cancel import Canceller
from agentnave.application.use_cases.deliveries import Deliveries
from agentnave.application.use_cases.listing import Lister
from agentnave.application.use_cases.read import Reader
from agentnave.application.use_cases.send import Messenger
from agentnave.application.use_cases.start import Starter
from agentnave.application.use_cases.survey import Surveyor
from agentnave.application.use_cases.wait import Waiter
from agentnave.domain.policy import Policy
from agentnave.domain.redaction import Redactor


@dataclass(frozen=True, slots=True)
class Services:
    policy: Policy
    redactor: Redactor
    starter: Starter
    waiter: Waiter
    canceller: Canceller
    messenger: Messenger
    approver: Approver
    lister: Lister
    reader: Reader
    surveyor: Surveyor
    deliveries: Deliveries
