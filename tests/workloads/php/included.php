<?php
\App\spin();
